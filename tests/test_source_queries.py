"""T-SQL on every engine, against what SQL Server documents, worked out in plain Python."""

import calendar
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromine
from neuromine import NeuromineError
from neuromine.ssas.source_queries import read_query

PEOPLE = {
    "Id": [1, 2, 3],
    "Age": [7, -7, None],
    "First Name": ["Ann", "O'Neil", None],
    "Last]Name": ["Lee ", "a\\b", "Ng"],
    "Height": [1.9, -1.9, 2.5],
    "Member": [True, False, None],
    "Born": [date(1999, 12, 31), date(2000, 1, 1), date(2020, 2, 29)],
}
COLUMNS = {
    "[Age]": [7, -7, None],
    '"AGE"': [7, -7, None],
    "dbo.vPeople.age": [7, -7, None],
    "ISNULL(age, 0)": [7, -7, 0],
    "[first name] + N' ' + [Last]]Name]": ["Ann Lee ", "O'Neil a\\b", None],
    "CONCAT([First Name], '\\', Id)": ["Ann\\1", "O'Neil\\2", "\\3"],
    "'Q' + CONVERT(CHAR(1), Id) + CAST(Id * 100 AS varchar(max))": ["Q1100", "Q2200", "Q3300"],
    "CAST([First Name] AS nvarchar(2))": ["An", "O'", None],
    "LEFT([Last]]Name], 1) + RIGHT([First Name], 2)": ["Lnn", "ail", None],
    "LEN([Last]]Name])": [3, 3, 2],
    "Age / 2": [3, -3, None],
    "(Age + 2) / 2 / 2 * 2": [4, -2, None],
    "Age / $2 + $.25 + LEN('$10')": [6.75, -0.25, None],
    "Age / 2.0": [3.5, -3.5, None],
    "CAST(Age AS float) / 3": [7 / 3, -7 / 3, None],
    "CAST(Height AS int)": [1, -1, 2],
    "CONVERT(tinyint, Member) + CAST(Age AS bit)": [2, 1, None],
    "CAST(CAST(Height AS decimal(5)) AS int)": [2, -2, 3],
    "AVG(Id * Id) OVER ()": [4, 4, 4],
    "(SELECT AVG(Id * Id) FROM vpeople)": [4, 4, 4],
    "(SELECT mean / 3 FROM (SELECT AVG(Id * Id) AS mean FROM vpeople) AS s)": [1, 1, 1],
    "FLOOR(Age) / 2 + CEILING(ROUND(Id, 0)) / 2 + POWER(Id, 2) / 3": [3, -1, None],
    "FLOOR(Height) / 2": [0.5, -1, 1],
    "DATEDIFF(yy, '1/2/50', '1/2/49')": [99, 99, 99],
    "CASE WHEN Member = 1 THEN 'y' WHEN Id = '2' THEN 'n' END": ["y", "n", None],
    "CASE Member WHEN 0 THEN 5 ELSE ISNULL(Member, 0) END": [1, 5, 0],
    "IIF(Born < '2000-01-01', 1, 0)": [1, 0, 0],
    "IIF(Born BETWEEN '20000101' AND '2/28/2020', 1, 0)": [0, 1, 0],
    "IIF(CAST(Born AS datetime) IN ('2000-1-1'), 1, 0)": [0, 1, 0],
    "DATEDIFF(yy, Born, '20200101')": [21, 20, 0],
    "DATEDIFF(day, 0, Born) / 2": [18261, 18262, 21944],
    "SIGN(DATEDIFF(d, Born, GETDATE()))": [1, 1, 1],
    "YEAR(Born + 1) * 100 + MONTH(Born - 1)": [200012, 200012, 202002],
    "DATENAME(mm, Born) + ' ' + DATENAME(dd, Born) + ', ' + DATENAME(yy, Born)": [
        "December 31, 1999",
        "January 1, 2000",
        "February 29, 2020",
    ],
    "CONVERT(varchar(6), Born, 112)": ["199912", "200001", "202002"],
}
QUERIES = {
    "select top 2 id from Db.dbo.VPEOPLE with (nolock) order by age;": {"id": [3, 2]},
    "SELECT TOP (100) PERCENT n = Id FROM Db..vPeople ORDER BY N DESC -- x": {"n": [3, 2, 1]},
    "SELECT [Age] FROM vPeople WHERE [Id] = 1": {"Age": [7]},
    "SELECT * FROM [dbo].[vPeople] ORDER BY 1": PEOPLE,
    "WITH Old AS (SELECT id AS K FROM dbo.vPeople WHERE AGE > 0) SELECT P.[Last]]Name] 'Who' "
    "FROM OLD JOIN vpeople p ON k = ID": {"Who": ["Lee "]},
    "SELECT Id FROM dbo.vPeople a WHERE EXISTS (SELECT 1 FROM dbo.vPeople b WHERE b.ID = A.id + 2) "
    "UNION ALL SELECT 9 ORDER BY Id": {"Id": [1, 9]},
    "SELECT Id / 2 AS Half, COUNT(*) AS N FROM dbo.vPeople GROUP BY Id / 2 ORDER BY Half": {
        "Half": [0, 1],
        "N": [1, 2],
    },
}


def first_column(mine, query):
    return read_query(mine.database, query)[0].to_pylist()


def test_tsql_means_the_same_on_every_engine(server):
    server.write("vPeople", PEOPLE)
    items = ", ".join(f"{each} AS c{n}" for n, each in enumerate(COLUMNS))
    rows = read_query(server.database, f"SELECT {items} FROM [dbo].[vPeople] ORDER BY Id")
    assert dict(zip(COLUMNS, rows.to_pydict().values(), strict=True)) == COLUMNS
    for query, expected in QUERIES.items():
        assert read_query(server.database, query).to_pydict() == expected, query


def test_tsql_that_an_engine_would_misread_is_translated(server):
    server.write("t", {"age": [7], "a": ["x"], "born": [date(2001, 2, 3)]})
    assert first_column(server, "SELECT [age] FROM t") == [7]
    assert first_column(server, 'SELECT "age" FROM t') == [7]
    assert first_column(server, "SELECT a + '-' + a FROM t") == ["x-x"]
    assert str(first_column(server, "SELECT CAST(born AS date) FROM t")[0]) == "2001-02-03"


def test_the_engines_own_sql_runs_untouched(server):
    server.write("t", {"n": [7]})
    query, expected = {
        "duckdb": ("SELECT [1, n][2] / 2 + len(['a']) FROM t", 4.5),
        "sqlite": ("SELECT log(100) + [n] FROM t LIMIT 1", 9),
        "postgresql": ("SELECT (ARRAY[n, 1])[1] + 2.6::int FROM t", 10),
        "mysql": ('SELECT `n` / 2 + LENGTH("ab") FROM t', 5.5),
    }.get(server.database.dialect, ("SELECT n FROM t", 7))
    assert first_column(server, query) == [expected]


def test_date_functions_count_boundaries(server):
    seconds = np.random.default_rng(0).integers(0, 120 * 365 * 86400, 60)
    starts = [datetime(1930, 1, 1) + timedelta(seconds=int(s)) for s in seconds]
    starts += [datetime(2020, 1, 31, 23, 59, 59), datetime(2022, 1, 1), datetime(2022, 1, 2)]
    ends = starts[1:] + starts[:1]
    server.write("t", {"n": range(len(starts)), "a": starts, "b": ends})

    def month_later(a, _):
        year, month = divmod(a.year * 12 + a.month, 12)
        return a.replace(year, month + 1, min(a.day, calendar.monthrange(year, month + 1)[1]))

    def sunday(day):
        return day.date() - timedelta(day.isoweekday() % 7)

    truths = {
        "DATEDIFF(year, a, b)": lambda a, b: b.year - a.year,
        "DATEDIFF(qq, a, b)": lambda a, b: (
            4 * (b.year - a.year) + (b.month - 1) // 3 - (a.month - 1) // 3
        ),
        "DATEDIFF(m, a, b)": lambda a, b: 12 * (b.year - a.year) + b.month - a.month,
        "DATEDIFF(wk, a, b)": lambda a, b: (sunday(b) - sunday(a)).days // 7,
        "DATEDIFF(dd, a, b)": lambda a, b: (b.date() - a.date()).days,
        "DATEDIFF(mi, a, b)": lambda a, b: (
            (b.replace(second=0) - a.replace(second=0)) // timedelta(minutes=1)
        ),
        "DATEPART(dw, a)": lambda a, _: a.isoweekday() % 7 + 1,
        "DATEPART(week, a)": lambda a, _: (
            (sunday(a) - sunday(a.replace(a.year, 1, 1))).days // 7 + 1
        ),
        "DATEPART(dy, a)": lambda a, _: a.timetuple().tm_yday,
        "DATEPART(hh, a)": lambda a, _: a.hour,
        "DATENAME(weekday, a)": lambda a, _: a.strftime("%A"),
        "DATEADD(month, 1, a)": month_later,
        "DATEADD(hour, -30, a)": lambda a, _: a - timedelta(hours=30),
        "DATEADD(day, DATEDIFF(day, 0, a), 0)": lambda a, _: datetime(a.year, a.month, a.day),
    }
    rows = read_query(server.database, f"SELECT {', '.join(truths)} FROM dbo.t ORDER BY n")
    for (sql, truth), found in zip(truths.items(), rows.columns, strict=True):
        assert list(map(str, found.to_pylist())) == list(map(str, map(truth, starts, ends))), sql


def test_a_schema_that_exists_is_used(tmp_path):
    with duckdb.connect(tmp_path / "s.duckdb") as raw:
        raw.execute(
            "CREATE SCHEMA dbo; CREATE TABLE dbo.t AS SELECT 1 n; CREATE TABLE t AS SELECT 2 n"
        )
    query = "SELECT a.[n] * 10 + b.[n] FROM [DBO].t a, sales.t b"
    assert first_column(neuromine.connect(tmp_path / "s.duckdb"), query) == [12]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT [Agee] FROM dbo.vPeople", 'no column "Agee" in vPeople. Did you mean "Age"'),
        ("SELECT * FROM dbo.vPeeple", 'no table "dbo.vPeeple". Did you mean "vPeople"'),
        ("SELECT FROM WHERE", "Nor can the query be read as T-SQL"),
        ("SELECT TOP 5 PERCENT Id FROM vPeople", "no PERCENT"),
        ("SELECT Id FROM dbo.vPeople WHERE [First Name] LIKE '[A-C]%'", "LIKE has no"),
        ("SELECT DATEDIFF(ns, Born, Born) FROM dbo.vPeople", 'no unit "ns"'),
        ("SELECT [Id] INTO other FROM dbo.vPeople", "one SELECT"),
        ("DELETE FROM [vPeople]", "one SELECT"),
        ("SELECT [Id] FROM vPeople; DROP TABLE vPeople", "one SELECT"),
        ("WITH x AS (SELECT 1 a) DELETE FROM dbo.vPeople", "one SELECT"),
        ("SELECT TOP 1 1 + " + "(" * 2000 + "1" + ")" * 2000, "too deeply|Nor can"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_named_and_change_nothing(mine, query, message):
    mine.write("vPeople", PEOPLE)
    with pytest.raises(NeuromineError, match=message):
        read_query(mine.database, query)
    assert mine.tables() == ["vPeople"]
    assert mine.read("vPeople").to_pydict() == PEOPLE


def test_any_query_gives_rows_or_our_own_error():
    mine = neuromine.connect(":memory:")
    mine.write("t", PEOPLE)
    words = (
        "[Age] Born Member t.* * 'a' 1 2.5 NULL + - / , , ( ) ) = AS x TOP CAST( CONVERT( int date "
        "varchar(2) DATEADD( DATEDIFF( YEAR( yy LEN( AVG( ISNULL( CASE WHEN THEN END SELECT @p #t"
    )

    @settings(max_examples=100)
    @given(st.lists(st.sampled_from(words.split()), max_size=6))
    def check(chosen):
        try:
            assert len(read_query(mine.database, f"SELECT {' '.join(chosen)} FROM dbo.t")) <= 3
        except NeuromineError as error:
            assert str(error)

    check()
