"""A small bank, and a mining structure of its loans."""

import numpy as np
import pyarrow as pa

KINDS = ["late", "wire", "paper", "O'Neil]s"]
STRUCTURE = """
CREATE MINING STRUCTURE Loans (
  [Loan Id] LONG KEY, Purpose TEXT DISCRETE, Amount DOUBLE CONTINUOUS,
  Months LONG DISCRETIZED(EQUAL_AREAS, 4), Opened DATE CONTINUOUS, Secured BOOLEAN DISCRETE,
  Outcome TEXT DISCRETE, Fees TABLE (Kind TEXT KEY, Size DOUBLE CONTINUOUS)
) WITH HOLDOUT (20 PERCENT) REPEATABLE (7);
"""
MODELS = """
ALTER MINING STRUCTURE Loans ADD MINING MODEL Risk
  ([Loan Id], Purpose, Amount AS [Sum Lent], Months, Secured, Outcome PREDICT_ONLY, Fees (Kind))
USING mlp (MEMBERS = 1, EPOCHS = 30) WITH DRILLTHROUGH, FILTER (Amount > 0);
ALTER MINING STRUCTURE Loans ADD MINING MODEL Terms
  ([Loan Id], Purpose, Amount PREDICT, Months PREDICT_ONLY, Fees PREDICT (Kind)) USING linear
"""
INSERT = """
INSERT INTO MINING STRUCTURE Loans
  ([Loan Id], Purpose, Amount, Months, Opened, Secured, Outcome, Fees (SKIP, Kind, Size))
SHAPE {OPENQUERY(Bank, 'SELECT * FROM loan')}
APPEND ({OPENQUERY(Bank, 'SELECT loan_id, kind, size FROM fee')} RELATE id TO loan_id) AS Fees
"""


def bank(n=500):
    """A late fee, or a large loan for a boat, ends badly. Late fees bring paper ones."""
    random = np.random.default_rng(0)
    has = random.random((n, len(KINDS))) < 0.3
    has[:, 2] = has[:, 0] ^ (random.random(n) < 0.05)
    purpose = random.choice(["Car", "Boat", "Roof"], n)
    amount = np.round(random.normal(10, 2, n) + 10 * (purpose == "Roof"), 2)
    amount[:5] = -1
    loans = {
        "id": np.arange(n) + 100,
        "purpose": purpose,
        "amount": amount,
        "months": (amount * 2 + random.integers(0, 4, n)).astype(int),
        "opened": np.datetime64("2020-01-01") + np.arange(n),
        "secured": random.random(n) < 0.5,
        "outcome": np.where(has[:, 0] | ((purpose == "Boat") & (amount > 11)), "default", "paid"),
    }
    loan, kind = np.nonzero(has)
    fees = {"loan_id": loan + 100, "kind": np.array(KINDS)[kind], "size": kind + 1.5}
    return pa.table(loans), pa.table(fees).take(random.permutation(len(loan)))


def open_bank(mine, script=STRUCTURE + MODELS + INSERT):
    for name, table in zip(("loan", "fee"), bank(), strict=True):
        mine.write(name, table)
    return mine.dmx(script)
