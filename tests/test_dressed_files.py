"""One table, saved in the ways that people save it, is one table and one model."""

import csv
import datetime as dt
import gzip
import io
import json
import sys
import zipfile

import numpy as np
import odswriter
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
import xlwt

import neuromine
from neuromine import NeuromineError


def orders(n_rows=40):
    random = np.random.default_rng(0)
    amounts = random.normal(900, 1500, n_rows).round(2)
    return pa.table(
        {
            "city": random.choice(["New York", "Zürich", "Paris"], n_rows),
            "code": random.choice(["007", "012", "7"], n_rows),
            "day": np.datetime64("2024-01-01") + random.integers(0, 365, n_rows),
            "amount": amounts,
            "share": pa.array(random.integers(1, 99, n_rows) / 100, mask=np.arange(n_rows) == 5),
            "visits": random.integers(0, 3000, n_rows),
            "bought": np.where(amounts > 900, "yes", "no"),
        }
    )


CLEAN = orders()
CELLS = [CLEAN.column_names, *(list(row.values()) for row in CLEAN.to_pylist())]


def text(delimiter=",", gap="", pad="", **spellings):
    """The table as CSV. Each spelling turns a value of its column into a cell."""
    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator="\n")
    writer.writerow(CLEAN.column_names)
    for row in CLEAN.to_pylist():
        cells = (gap if v is None else spellings.get(name, str)(v) for name, v in row.items())
        writer.writerow(pad + cell + pad for cell in cells)
    return output.getvalue()


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def totals(label, rows):
    return f"{label},,,{sum(row[3] for row in rows):.2f},,{sum(row[5] for row in rows)},\n"


def with_subtotals():
    lines = text().splitlines(keepends=True)
    lines.insert(21, totals("Subtotal", CELLS[1:21]))
    return "".join([*lines, totals("Subtotal", CELLS[21:]), totals("Total", CELLS[1:])])


def xlsx():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["Orders"], [], *CELLS]):
            sheet.write_row(at, 0, row)
    return output.getvalue()


def xls():
    output, book = io.BytesIO(), xlwt.Workbook()
    sheet = book.add_sheet("Orders")
    for row, cells in enumerate(CELLS):
        for at, cell in enumerate(cells):
            number_format = "dd/mm/yyyy" if isinstance(cell, dt.date) else "General"
            sheet.write(row, at, cell, xlwt.easyxf(num_format_str=number_format))
    book.save(output)
    return output.getvalue()


def ods():
    output = io.BytesIO()
    with odswriter.writer(output) as book:
        book.new_sheet("Orders").writerows(CELLS)
    return output.getvalue()


def parquet():
    output = io.BytesIO()
    pyarrow.parquet.write_table(CLEAN, output)
    return output.getvalue()


DRESSINGS = {
    "clean.csv": text(),
    "tabs.tsv": text("\t"),
    "packed.tsv.gz": gzip.compress(text("\t").encode()),
    "decimal commas.csv": text(";", amount=european, share=european, visits=european),
    "thousands.csv": text(amount="{:,}".format, visits="{:,}".format),
    "dollars.csv": text(amount="${:,.2f}".format),
    "euros.csv": text(";", amount=lambda amount: f"{european(amount)} €").encode("cp1252"),
    "percentages.csv": text(share="{:.0%}".format),
    "brackets.csv": text(amount=lambda a: f"({-a:,.2f})" if a < 0 else f"{a:,.2f}"),
    "bom.csv": text().encode("utf-8-sig"),
    "utf-16.txt": text("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian.csv": ("\ufeff" + text()).encode("utf-16-be"),
    "windows.csv": text().replace("\n", "\r\n").encode("cp1252"),
    "carriage returns.csv": text().replace("\n", "\r"),
    "mixed line ends.csv": text().replace("\n", "\r\n", 9),
    "title.csv": "Orders of 2024\n\n" + text(),
    "blank rows.csv": text().replace("\n", "\n\n,,,,,,\n", 9),
    "totals.csv": text() + totals("Total", CELLS[1:]),
    "subtotals.csv": with_subtotals(),
    "spaces.csv": text(pad=" "),
    "no-break spaces.csv": text().replace("New York", "New\u00a0York", 3),
    "day first.csv": text(day="{:%d/%m/%Y}".format),
    "month first.csv": text(day="{:%m/%d/%y}".format),
    "dotted dates.csv": text(day="{:%d.%m.%Y}".format),
    "month names.csv": text(day="{:%B %d, %Y}".format),
    "n-a.csv": text(gap="n/a"),
    "question mark.csv": text(gap="?"),
    "records.json": json.dumps(CLEAN.to_pylist(), default=str),
    "lines.jsonl": "\n".join(json.dumps(row, default=str) for row in CLEAN.to_pylist()),
    "book.xlsx": xlsx(),
    "book.xls": xls(),
    "book.ods": ods(),
    "columns.parquet": parquet(),
}


@pytest.fixture(scope="module")
def mine():
    with neuromine.connect(":memory:") as mine:
        yield mine


@pytest.fixture(scope="module")
def model(mine):
    return train(mine, "clean", CLEAN)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="orders.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def train(mine, name, source, **more):
    return mine.train(name, source, "bought", epochs=3, progress=False, **more)


def chances(model, source):
    return model.predict(source)["probability_bought_yes"].to_pylist()


@pytest.mark.parametrize("name", DRESSINGS)
def test_same_table_and_predictions(mine, model, saved, name):
    path = saved(DRESSINGS[name], name)
    assert mine.read(path).equals(CLEAN)
    assert chances(model, path) == chances(model, CLEAN)


@pytest.mark.parametrize(
    "name", ["euros.csv", "brackets.csv", "subtotals.csv", "utf-16.txt", "book.xlsx", "lines.jsonl"]
)
def test_same_model(mine, model, saved, name):
    other = train(mine, "dressed", saved(DRESSINGS[name], name))
    assert chances(other, CLEAN) == chances(model, CLEAN)


def test_standard_input(mine, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(DRESSINGS["euros.csv"])))
    assert mine.read("-").equals(CLEAN)


def test_a_first_decimal_after_a_million_integers(mine, saved):
    found = mine.read(saved("x,y\n" + "1,a\n" * 1_000_000 + "1.6,b\n"))
    assert found["x"][-2:].to_pylist() == [1.0, 1.6]


def test_an_ambiguous_file_names_the_option(mine, saved):
    path = saved("day,n\n01/02/2024,1\n03/04/2024,2\n")
    with pytest.raises(NeuromineError, match="--dates dmy for 2024-02-01"):
        mine.read(path)
    assert mine.read(path, dates="mdy")["day"][0].as_py() == dt.date(2024, 1, 2)


def test_one_row_is_read_as_the_training_file_was(mine, saved):
    model = train(mine, "european", saved(text(";", amount=european, day="{:%d/%m/%Y}".format)))
    row = {"city": "Paris", "day": dt.date(2024, 2, 1), "amount": 1234, "share": 0.5, "visits": 9}
    expected = chances(model, pa.Table.from_pylist([row | {"code": c} for c in ("007", "7")]))
    path = saved("city;code;day;amount;share;visits\nParis;007;01/02/2024;1.234;50%;9\n")
    assert expected[0] != expected[1]
    assert chances(model, path) == pytest.approx(expected[:1])


def test_a_serial_date_is_not_scored_as_a_date(model, saved):
    with pytest.raises(NeuromineError, match=r'"day", row 1: "45322".*serial date'):
        model.predict(saved(text(day=lambda day: "45322")))


def serial(day):
    return (day - dt.date(1899, 12, 30)).days


@pytest.mark.parametrize("spell", [serial, "{:%Y%m%d}".format, "{:%d %b %Y}".format])
def test_a_column_that_is_called_a_date_is_one(mine, model, saved, spell):
    path = saved(text(day=lambda day: str(spell(day))))
    called = train(mine, "called", path, columns={"day": "date"})
    mine.write("numbered", path, replace=True)
    for source in (path, "numbered", CLEAN):
        assert chances(mine.model("called"), source) == chances(model, CLEAN)
    if spell is serial:
        in_sql = called.predict("numbered", engine="sql")["probability_bought_yes"]
        assert in_sql.to_pylist() == pytest.approx(chances(model, CLEAN))
        assert "day=date" in repr(mine.profile(path))


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
@pytest.mark.parametrize("epoch", [dt.date(1899, 12, 30), dt.date(1904, 1, 1)])
def test_a_date_that_lost_its_format_counts_from_the_workbooks_epoch(mine, tmp_path, suffix, epoch):
    path, days = tmp_path / f"a.{suffix}", [dt.date(2024, 1, day) for day in (29, 30, 31)]
    if suffix == "xls":
        book = xlwt.Workbook()
        book.dates_1904 = epoch.year == 1904
        sheet, style = book.add_sheet("a"), xlwt.easyxf(num_format_str="dd/mm/yyyy")
    else:
        book = xlsxwriter.Workbook(path, {"date_1904": epoch.year == 1904})
        sheet, style = book.add_worksheet(), book.add_format({"num_format": "dd/mm/yyyy"})
    sheet.write(0, 0, "day")
    for row, day in enumerate(days, 1):
        sheet.write(row, 0, (day - epoch).days, *[style] * (row != 2))
    book.save(path) if suffix == "xls" else book.close()
    mine.write("days", path, replace=True)
    assert mine.read("days")["day"].to_pylist() == days


@pytest.mark.parametrize("epoch", ["1899-12-30", "1900-01-01", "1904-01-01"])
def test_an_ods_names_its_epoch_and_an_unusual_one_is_told(mine, tmp_path, epoch):
    days = [dt.date(2024, 1, day) for day in (29, 30, 31)]
    serials = [(day - dt.date.fromisoformat(epoch)).days for day in days]
    with odswriter.writer(plain := io.BytesIO()) as book:
        book.new_sheet("a").writerows(
            [("day", "due"), *zip([days[0], serials[1], days[2]], serials, strict=True)]
        )
    null_date = f'<table:null-date table:date-value="{epoch}"/>'
    settings = f"<table:calculation-settings>{null_date}</table:calculation-settings>".encode()
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path := tmp_path / "a.ods", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"<table:table", settings + b"<table:table", 1)
            )
    mine.write("days", path, replace=True)
    assert mine.read("days").to_pydict() == {"day": days, "due": serials}
    assert (f"counts days from {epoch}" in repr(mine.profile(path))) == (epoch != "1899-12-30")


def serial_book(path, epoch, as_text=False):
    """Sixty days from 2024, as serial numbers. Returns the days."""
    days = [dt.date(2024, 1, 1) + dt.timedelta(n) for n in range(60)]
    with xlsxwriter.Workbook(path, {"date_1904": epoch.year == 1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["due", "y"])
        for row, day in enumerate(days, 1):
            sheet.write_row(row, 0, [(str if as_text else int)((day - epoch).days), row / 7])
    return days


@pytest.mark.parametrize("as_text", [False, True])
def test_serial_dates_are_scored_by_their_own_workbooks_epoch(mine, as_text):
    days = serial_book("usual.xlsx", dt.date(1899, 12, 30))
    serial_book("mac.xlsx", dt.date(1904, 1, 1), as_text)
    model = mine.train("m", "usual.xlsx", "y", columns={"due": "date"}, hidden=3, epochs=3)
    expected = model.predict({"due": days})["predicted_y"]
    for name in ("usual.xlsx", "mac.xlsx"):
        assert model.predict(name)["predicted_y"].equals(expected)


@pytest.mark.parametrize("as_text", [False, True])
def test_declared_dates_are_learned_by_their_workbooks_epoch(mine, as_text):
    days = serial_book("usual.xlsx", dt.date(1899, 12, 30))
    serial_book("mac.xlsx", dt.date(1904, 1, 1), as_text)
    usual, mac = (
        mine.train("m", name, "y", columns={"due": "date"}, hidden=3, epochs=3)
        for name in ("usual.xlsx", "mac.xlsx")
    )
    expected = usual.predict({"due": days})["predicted_y"]
    assert mac.predict({"due": days})["predicted_y"].equals(expected)
    assert mac.predict("mac.xlsx")["predicted_y"].equals(expected)
    with pytest.raises(NeuromineError, match="due"):  # they might count from either day
        mac.predict({"due": [45000]})
