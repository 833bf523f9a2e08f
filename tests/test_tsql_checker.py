"""The checker stands in for SQL Server, so it has to be seen to refuse things."""

import pytest
from tsql import problems, require_scriptdom


def nested(depth, form="CASE WHEN x > 0 THEN {} ELSE 0 END"):
    return form.format(nested(depth - 1, form)) if depth else "1"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT TOP 5 exp(-[a]]b]), COALESCE(x, 0.5e0), N'O''Neil 特别' FROM [dbo].[t]",
        "SELECT CAST(x AS nvarchar(10)), TRY_CONVERT(float, x), LEFT(x, 1), NULLIF(x, 0) FROM t",
        "WITH c(a) AS (SELECT 1) SELECT b FROM c CROSS APPLY (VALUES (a)) AS v(b)",
        "SELECT 'TANH(x)' AS [LEAST(x)] FROM t -- GREATEST(x, 0)\n/* TANH(x) */",
        "SELECT dbo.score(x) INTO #scored FROM t; DROP TABLE IF EXISTS #scored;",
        "CREATE VIEW v AS SELECT value FROM STRING_SPLIT('a,b', ',')",
        f"SELECT {nested(10)}, {nested(10)} + {nested(10)} FROM t",
    ],
)
def test_good_statements_pass(sql):
    assert problems(sql) == []


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("SELECT x FROM t LIMIT 5", "Incorrect syntax"),
        ("SELECT a || b FROM t", "Incorrect syntax"),
        ("SELECT x > 0 FROM t", "Incorrect syntax"),
        ("SELECT `x` FROM t", "Incorrect syntax"),
        ("SELECT 'open FROM t", "quotation mark"),
        ("WITH c AS MATERIALIZED (SELECT 1 AS a) SELECT a FROM c", "Incorrect syntax"),
        ("SELECT 1,\n  1 + tanh(x) FROM t", "Line 2: SQL Server 2016 has no function TANH."),
        ("SELECT ABS(GREATEST(x, 0)) FROM t", "no function GREATEST"),
        ("CREATE VIEW v AS SELECT x FROM t WHERE LEAST(x, 0) < 0", "no function LEAST"),
        ("SELECT CONCAT_WS(', ', a, b) FROM t", "no function CONCAT_WS"),
        ("SELECT * FROM t CROSS APPLY (SELECT LN(x) AS y) AS a", "no function LN"),
        (f"SELECT {nested(11)} FROM t", "nested more than 10 deep"),
        (f"SELECT {nested(6, 'IIF(x > 0, CASE x WHEN 1 THEN {} END, 0)')} FROM t", "nested"),
    ],
)
def test_bad_statements_are_refused(sql, complaint):
    [problem] = problems(sql)
    assert complaint in problem


@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_a_missing_parser_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.delenv("NEUROMINE_SCRIPTDOM", raising=False)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="install") as raised:
        require_scriptdom()
    assert raised.type is outcome
