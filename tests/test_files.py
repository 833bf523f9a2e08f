import csv
import datetime as dt
import gzip
import io
import json
import math
import sys
import uuid
import zipfile
from decimal import Decimal

import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from neuromine.cases.text import infer_types
from neuromine.databases.files import check_writable, is_file_name, read_file, write_file
from neuromine.errors import NeuromineError

HEADER = "name,price,count\n"
BODY = 'Café,1.5,10\n"Lee, A",2.25,20\nBob,4,30\n'
PLAIN = HEADER + BODY
ROWS = [
    {"name": "Café", "price": 1.5, "count": 10},
    {"name": "Lee, A", "price": 2.25, "count": 20},
    {"name": "Bob", "price": 4.0, "count": 30},
]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def rows(path, **options):
    found = read_file(path, **options)
    return infer_types(found.table, found.untyped, hint=found.hint)[0].to_pylist()


def test_file_names():
    assert all(map(is_file_name, ["-", "a.CSV", "a b.tsv.gz", "a.jsonl.zst", "a.ods"]))
    assert not any(map(is_file_name, ["customers", "a.gz", "a.duckdb", "select * from csv"]))


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        PLAIN.replace("é", "e\u0301"),
        PLAIN.replace(" ", "\u00a0"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n"),
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("\n", "\n  \n"),
        PLAIN.strip(),
        HEADER + BODY.replace("\n", ",\n"),
        "name;price;count\nCafé;1,5;10\nLee, A;2,25;20\nBob;4;30",
        "sep=|\nname|price|count\nCafé|1.5|10\nLee, A|2.25|20\nBob|4|30",
        "name\tprice\tcount\nCafé\t1,5\t10\nLee, A\t2,25\t20\nBob\t4\t30",
        'price, name , count\n1.5, Café , 10\n2.25, "Lee, A", 20\n4, Bob, 30',
        'name   price count\nCafé   1.5   10\n"Lee, A" 2.25 20\nBob 4 30',
    ],
)
def test_same_table(saved, content):
    assert rows(saved(content)) == ROWS


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Sales\n\n" + PLAIN, "Sales"),
        ("Sales,,\n" + PLAIN, "Sales"),
        ("Exported,2024-01-31\nBy,Ann\n\n" + PLAIN, "2 rows above"),
        (HEADER + ",EUR,pieces\n" + BODY, "units"),
        (PLAIN + "Total,7.75,60\n", "totals"),
        (PLAIN + "Total sales,7.75,60\n", "totals"),
        (PLAIN + ",7.75,60\n", "totals"),
        (PLAIN + "\nSource: the shop\n", "Source"),
        (PLAIN + ",,\n", "no values"),
    ],
)
def test_passed_over_with_a_note(saved, content, note):
    assert rows(saved(content)) == ROWS
    assert note in "".join(read_file(saved(content)).notes)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("firm,n\nShell,1\nBP,2\nTotal,9", {"firm": ["Shell", "BP", "Total"], "n": [1, 2, 9]}),
        ("a,n\nx,1\ny,2\n,3", {"a": ["x", "y", None], "n": [1, 2, 3]}),
        ("a,n\nx,1\ny,2\nz,3\n,4", {"a": ["x", "y", "z", None], "n": [1, 2, 3, 4]}),
        (",a\n0,x\n1,y", {"column1": [0, 1], "a": ["x", "y"]}),
        ("5.1,a\n4.9,b", {"column1": [5.1, 4.9], "column2": ["a", "b"]}),
        ("land,2019,2020\nx,1,2", {"land": ["x"], "2019": [1], "2020": [2]}),
        ("price\n1,5\n2,5\n", {"price": [1.5, 2.5]}),
        ('x\n1\n\n2\n""\n\n', {"x": [1, None, 2, None]}),
        ("city name\nNew York\nSan Jose", {"city name": ["New York", "San Jose"]}),
        ("x y\n1.5 2\n3 4", {"x": [1.5, 3], "y": [2, 4]}),
        ('a,b\n"x\ny",5" disk', {"a": ["x\ny"], "b": ['5" disk']}),
    ],
)
def test_every_real_row_is_kept(saved, content, columns):
    assert rows(saved(content)) == pa.table(columns).to_pylist()


SALES = "area,shop,n,sum\n"
EAST, WEST = "East,a,1,1.5\nEast,b,4,2\n", "West,c,7,3\nWest,d,2,4.25\n"


@pytest.mark.parametrize(
    "body",
    [
        f"{EAST}Subtotal,,5,3.5\n{WEST}",
        f"{EAST}Subtotal,,5,3.5\n{WEST}Subtotal,,9,7.25\nTotal,,14,10.75",
        f"{EAST}East Total,,5,3.5\n{WEST}West Total,,9,7.25\nGrand Total,,14,10.75",
        f"{EAST}East,Total,5,1.75\n\n{WEST}West,Total,9,3.63",
        f"{EAST}Subtotal,,5,3.5\nTotal,,5,3.5\n{WEST}Subtotal,,9,7.25\nTotal,,9,7.25",
    ],
)
def test_subtotals_are_passed_over(saved, body):
    assert rows(saved(SALES + body)) == rows(saved(SALES + EAST + WEST))
    assert "of totals" in "".join(read_file(saved(SALES + body)).notes)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("id,firm,n\n1,Shell,5\n2,BP,6\n3,Total,9\n4,Eni,2", "Kept 1 row"),
        ("firm,n\nBP,1\nEni,2\nTotal,3\nBP,1\nTotal,5\nTotal,8\nEni,1", "Kept 3 rows"),
        ("cover,n\nPartial,1\nTotal,1\nPartial,1\nTotal,1\nNone,1", "Kept 2 rows"),
        ("film,n\nUp,1\nJaws,2\nTotal Recall,4\nHeat,3", ""),
    ],
)
def test_a_label_alone_makes_no_subtotal(saved, content, note):
    found = read_file(saved(content))
    assert found.table.num_rows == content.count("\n")
    assert [line[: len(note)] for line in found.notes] == ([note] if note else [])


def test_header_only(saved):
    assert read_file(saved(HEADER)).table.shape == (0, 3)


def test_accent_far_into_a_file(saved):
    content = ("a,b\n" + "x,1\n" * 30_000 + "€,2").encode("cp1252")
    assert read_file(saved(content)).table["a"][-1].as_py() == "€"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", PLAIN + "x,1\n", "line 5 has 2 values"),
        ("a.csv", 'Title\n\na,b\n"x\ny",1\nz,2,3\nw,4', "line 6 has 3 values"),
        ("a.csv", 'a,b\n1,"x\n2,y\n3,z\n', "line 2 opens a quote"),
        ("a.csv", "sep=;\r\né;b\r\n1;2\r\n3", "line 4 has 1 value"),
        ("a.csv", "a,b,A\n1,2,3", "columns 1 and 3"),
        ("a.csv", "", "empty"),
        ("a.csv", "\n \n", "empty"),
        ("a.csv", ",".join(f"c{n}" for n in range(2001)), "2,000"),
        ("a.csv", "a,b\n1," + "x" * 1_000_001, "1,000,000"),
        ("a.csv", gzip.compress(b"a,b", mtime=0), ".gz archive"),
        ("a.csv", PLAIN.encode("utf-16")[:-1], "damaged"),
        ("a.csv.gz", gzip.compress(PLAIN.encode(), mtime=0)[:-12], "damaged"),
        ("a.parquet", "PAR1", "damaged"),
        ("a.xlsx", PLAIN, "not a workbook"),
        ("a.xlsx", b"PK\x03\x04", "not a workbook"),
        ("a.jsonl", json.dumps(dict.fromkeys(range(2001), 1)) + "\n{}\n{", "2,000"),
        ("a.json", json.dumps([{"a": "x" * 1_000_001}]), "1,000,000"),
        ("a.jsonl", '{"a": 1}\n{"a": }', "line 2"),
        ("a.json", "[1, 2]", "record 1"),
        ("a.json", '[{"a": 1, "a": 2}]', "two fields"),
        ("a.json", '{"a":' * 30 + "1" + "}" * 30, "nests"),
        ("a.json", "[" * 100_000, "nests"),
        ("a.doc", PLAIN, "must end in"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_refusals(saved, name, content, message):
    with pytest.raises(NeuromineError, match=f"{name}.*{message}"):
        read_file(saved(content, name))


@pytest.mark.parametrize("ending", ["json.gz", "json.bz2", "json.zst", "xlsx"])
def test_unpacked_size_has_a_limit(tmp_path, monkeypatch, ending):
    path = tmp_path / f"a.{ending}"
    write_file(pa.table({"x": ["the same again"] * 1000}), path)
    monkeypatch.setattr("neuromine.databases.files.tables.MOST_UNPACKED_BYTES", 14_000)
    assert path.stat().st_size < 14_000
    with pytest.raises(NeuromineError, match="unpacks to more than the limit"):
        read_file(path)


def test_paths(saved, tmp_path):
    assert rows(saved(PLAIN, "sales [1].csv")) == ROWS
    with pytest.raises(NeuromineError, match=r"no such file.*sales \[1\]"):
        read_file(tmp_path / "sales*.csv")
    with pytest.raises(NeuromineError, match="folder"):
        read_file(tmp_path)


@pytest.mark.parametrize("content", [PLAIN, json.dumps(ROWS)])
def test_standard_streams(monkeypatch, capsys, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    write_file(pa.Table.from_pylist(rows("-")), "-")
    assert capsys.readouterr().out == PLAIN


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        "\n".join(map(json.dumps, ROWS)),
        json.dumps({"page": 1, "results": ROWS}),
        json.dumps(pa.Table.from_pylist(ROWS).to_pydict()),
        json.dumps({name: dict(enumerate(row[name] for row in ROWS)) for name in ROWS[0]}),
        json.dumps({"columns": list(ROWS[0]), "data": [list(row.values()) for row in ROWS]}),
    ],
)
def test_json_layouts(saved, content):
    assert rows(saved(content, "a.json")) == ROWS


def test_json_values(saved):
    content = '[{"a": {"b": 1}, "c": [1], "d": 18446744073709551615}, {"a": {"b": "2"}, "d": 1}]'
    assert rows(saved(content, "a.json")) == [
        {"a.b": 1, "c": "[1]", "d": 2**64 - 1},
        {"a.b": 2, "c": None, "d": 1},
    ]


def test_workbook(tmp_path):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Our sales")
        sheet = book.add_worksheet("Sales")
        cells = [["Sales"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)]
        for at, row in enumerate([*cells, ["Total", 7.75, 60]]):
            sheet.write_row(at, 1, row)
        book.add_worksheet("Other").write_column(0, 0, ["x", 1, "n/a"])
    assert rows(path) == ROWS
    assert read_file(path).untyped == ("name",)
    assert len(read_file(path).notes) == 3
    assert rows(path, sheet="other") == [{"x": 1}, {"x": None}]
    with pytest.raises(NeuromineError, match='Did you mean "Sales"'):
        read_file(path, sheet="Sale")


@pytest.mark.parametrize(
    "ending", ["csv", "tsv", "csv.gz", "csv.bz2", "tsv.zst", "parquet", "xlsx", "json", "jsonl"]
)
def test_round_trip(tmp_path, ending):
    table = pa.table(
        {
            "text": ['a "b", c', "é\nx", None],
            "code": ["007", "8", "9"],
            "whole": [2**62 + 1, -999, None],
            "real": [0.1, -math.inf, None],
            "day": [dt.date(2024, 2, 1), dt.date(1850, 1, 1), None],
            "moment": [dt.datetime(2024, 2, 1, 10, 30), dt.datetime(2024, 2, 1), None],
        }
    )
    path = tmp_path / f"a.{ending}"
    write_file(table, path)
    assert rows(path) == table.to_pylist()
    assert rows(path, missing=["-999", "8"])[1] == table.to_pylist()[1] | {
        "whole": None,
        "code": None,
    }
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json"])
def test_database_types_are_written(tmp_path, ending):
    table = pa.table(
        {
            "list": [[1, 2]],
            "exact": [Decimal("-1.5")],
            "label": pa.array(["x"]).dictionary_encode(),
            "nothing": [None],
        }
    )
    write_file(table, tmp_path / f"a.{ending}")
    expected = {"list": "[1, 2]", "exact": -1.5, "label": "x", "nothing": None}
    assert rows(tmp_path / f"a.{ending}") == [expected]


def test_text_never_becomes_a_formula(tmp_path):
    active, harmless = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =1"], ["-3.5", "-1,5", "-", "+7%"]
    table = pa.table({"=x": active + harmless})
    write_file(table, tmp_path / "a.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert cells == ["'" + text for text in ["=x", *active]] + harmless
    write_file(table, tmp_path / "a.xlsx")
    assert read_file(tmp_path / "a.xlsx").table["=x"][0].as_py() == "=1+1"


def test_a_failure_leaves_the_old_file(saved, tmp_path):
    path = saved("old", "a.xlsx")
    with pytest.raises(NeuromineError, match="--replace"):
        write_file(pa.table({"x": [1]}), path)
    with pytest.raises(NeuromineError, match="1,048,575"):
        write_file(pa.table({"x": pa.nulls(1_048_576)}), path, replace=True)
    with pytest.raises(NeuromineError, match="row 2"):
        write_file(pa.table({"x": ["a", "b" * 40_000]}), path, replace=True)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
    write_file(pa.table({"x": [1]}), path, replace=True)
    assert rows(path) == [{"x": 1}]


@pytest.mark.parametrize(("name", "message"), [("a.xls", "must end"), ("no/a.csv", "no folder")])
def test_check_writable(tmp_path, name, message):
    with pytest.raises(NeuromineError, match=message):
        check_writable(tmp_path / name, replace=False)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text('ab é,;|"\n', max_size=8).map(lambda text: text.strip() or None)))
def test_any_text_survives_csv(tmp_path_factory, words):
    table = pa.table({"text": pa.array(words, pa.string()), "n": pa.array(range(len(words)))})
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    write_file(table, path)
    assert rows(path) == table.to_pylist()


def test_a_typed_number_keeps_its_point_among_decimal_commas(saved):
    content = '[{"a": 1.234, "b": "0,5"}, {"a": "n/a", "b": "1,5"}]'
    assert rows(saved(content, "a.json"))[0] == {"a": 1.234, "b": 0.5}


THREE = "Ann,1,10\nBob,2,20\nCy,6,60\n"


@pytest.mark.parametrize(
    "below",
    [
        ",,\nNotes:,,\n1. Before tax.,,\nDraft,,\n",
        "\nSource:,Billing\n",
        "Source: Billing,,\n",
        "Total,9,90\nChecked by Dana,,\n",
        "Average,3,30\n",
        "Total,9,90\n,,\nAverage,3,30\nMax,6,60\nSource: Billing,,\n",
    ],
)
def test_remarks_and_summaries_below_a_table_are_not_rows(saved, below):
    path = saved("name,n,amount\n" + THREE + below)
    assert rows(path) == rows(saved("name,n,amount\n" + THREE, "plain.csv"))
    assert read_file(path).notes


@pytest.mark.parametrize("last", ["Max,6,60", "Max,,", "Average,5,7", "Di Lee,,", ",,\nDi,,"])
def test_a_last_row_that_may_be_data_is_kept(saved, last):
    assert len(rows(saved(f"name,n,amount\n{THREE}{last}\n"))) == 4


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Name,Sales,,Cost\n,Units,Value,", ["Name", "Units", "Value", "Cost"]),
        (",2023,,2024\nName,Units,Value,Units", ["Name", "2023 Units", "Value", "2024 Units"]),
        ("Name,Sales,,\n,Units,Value,Cost", ["Name", "Units", "Value", "Cost"]),
    ],
)
def test_a_header_of_two_rows(saved, header, names):
    found = rows(saved(f"{header}\nAnn,1,10,5\nBob,2,20,7\nCy,6,60,1\n"))
    assert (len(found), found[0]) == (3, dict(zip(names, ["Ann", 1, 10, 5], strict=True)))


def test_a_workbook_as_people_keep_it(tmp_path):
    path, days = tmp_path / "a.xlsx", [dt.date(2024, 1, day) for day in range(28, 32)]
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        cover = book.add_worksheet("Read me")
        cover.write_row(0, 0, ["Owner", "Dana"])
        cover.write_row(1, 0, ["Source", "Billing"])
        sheet = book.add_worksheet()
        sheet.write_row("B3", ["Region", "Day of\nsale", "n"])
        sheet.merge_range("B4:B6", "East")
        sheet.write_column("C4", [*days[:3], 45322])
        sheet.write_column("D4", [1, 2, 3, 4])
        sheet.write_row("F4", ["Ask Bob", 7])
    found = read_file(path).table.to_pydict()
    assert found == {"Region": ["East"] * 3 + [None], "Day of sale": days, "n": [1, 2, 3, 4]}


def test_a_written_sheet_shows_its_dates_and_keeps_its_header_in_view(tmp_path):
    write_file(pa.table({"d": [dt.date(2024, 1, 31)]}), tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert 'width="11.' in sheet
    assert 'state="frozen"' in sheet


@pytest.mark.parametrize("ending", ["csv", "json", "xlsx"])
def test_uuids_bytes_and_durations_are_written_as_a_model_knows_them(ending):
    key = uuid.UUID(int=2**127 + 255)
    rows = {
        "id": pa.array([key.bytes, None], pa.uuid()),
        "raw": [b"\xff", b"a"],
        "wait": [dt.timedelta(minutes=1.5), None],
    }
    write_file(pa.table(rows), f"a.{ending}")
    found = read_file(f"a.{ending}")
    assert infer_types(found.table, found.untyped)[0].to_pydict() == {
        "id": [str(key), None],
        "raw": ["0xFF", "0x61"],
        "wait": [90, None],
    }


def test_a_missing_zero_is_not_false():
    write_file(pa.table({"n": [0, 1], "flag": [False, True]}), "a.parquet")
    found = read_file("a.parquet", missing=["0"]).table
    assert found.to_pydict() == {"n": [None, 1], "flag": [False, True]}


@pytest.mark.parametrize("ending", ["json", "xlsx"])
def test_a_date_beyond_the_year_9999_is_refused_in_words(ending):
    with pytest.raises(NeuromineError, match="date value out of range"):
        write_file(pa.table({"day": pa.array([4_000_000], pa.date32())}), f"a.{ending}")


def test_durations_that_are_categories_are_known_again_in_a_csv(mine):
    waits = [dt.timedelta(minutes=n % 3 + 0.5) for n in range(60)]
    rows = pa.table({"wait": waits, "y": [n % 3 * 1.5 for n in range(60)]})
    model = mine.train("m", rows, "y", discrete="wait", continuous="y", hidden=3, epochs=5)
    write_file(rows, "waits.csv")
    found, expected = model.predict("waits.csv"), model.predict(rows)
    assert found.drop_columns(["wait", "y"]).equals(expected.drop_columns(["wait", "y"]))
