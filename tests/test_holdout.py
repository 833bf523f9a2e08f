import numpy as np
import pytest


def noise(n):
    random = np.random.default_rng(0)
    return {f"x{i}": random.normal(size=n) for i in range(10)} | {"y": random.integers(0, 2, n)}


def test_it_touches_nothing_that_is_fitted(mine, customers):
    def fitted(table):
        model = mine.train("m", table, "churn", order_by="customer_id", ignore="spend", epochs=3)
        return model.model.columns, model.network.connections().weight.tolist()

    late = np.arange(1500) >= 1200
    changed = customers.to_pydict() | {
        "age": np.where(late, 900, customers["age"]),
        "country": np.where(late, "AU", "NZ"),
        "churn": np.where(late, "maybe", customers["churn"]),
    }
    assert fitted(customers) == fitted(changed)
    assert mine.evaluate("m").metrics["accuracy"] == 0


def test_a_random_holdout_is_not_learned(mine):
    model = mine.train("m", noise(400), "y", validation=0, epochs=100)
    assert model.evaluate().metrics["accuracy"] < 0.65
    assert model.evaluate(noise(400)).metrics["accuracy"] > 0.85


def test_copies_of_a_row_stay_on_one_side(mine):
    copied = {name: np.tile(values, 4) for name, values in noise(300).items()}
    model = mine.train("m", copied, "y")
    assert model.record.rows_held_out == 240
    assert model.evaluate().metrics["accuracy"] < 0.65


def test_equal_rows_of_a_coarse_table_are_different_cases(mine):
    a, b = np.random.default_rng(0).integers(0, 10, (2, 3000))
    arbitrary = np.random.default_rng(1).integers(0, 2, (10, 10))[a, b]
    assert mine.train("m", {"a": a, "b": b, "y": arbitrary}, "y").evaluate().metrics["auc"] > 0.99


def test_group_by_tests_on_new_entities_with_an_honest_spread(mine):
    random, shop = np.random.default_rng(0), np.arange(3000) % 300
    data = {"shop": shop, "area": random.normal(size=300)[shop], "y": random.normal(size=300)[shop]}
    data["y"] += random.normal(size=3000) / 10
    assert mine.train("m", data, "y", discrete="shop").evaluate().metrics["r2"] > 0.9
    model = mine.train("m", data, "y", group_by="shop")
    assert (model.record.rows_held_out, list(model.left_out)) == (600, ["shop"])
    assert model.evaluate().metrics["r2"] < 0.1
    assert model.evaluate().metrics["coverage"] > 0.85


@pytest.mark.parametrize("spelt", [str, lambda n: f"{2000 + n // 4}Q{n % 4}"])
def test_order_by_reads_text_in_its_natural_order(mine, spelt):
    rows = {
        "when": [spelt(n) for n in range(200)],
        "x": np.arange(200) / 2,
        "y": np.arange(200) % 2,
    }
    model = mine.train("m", rows, "y", order_by="when", epochs=1)
    assert model.model.encoder.columns[0].coding.most == 159 / 2
