"""Run the DMX examples on AdventureWorks, then time a prediction join and a singleton query.

python benchmarks/dmx.py DATA
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import neuromine

TABLES = {
    "vTargetMail": "aw_target_mail.csv.gz",
    "ProspectiveBuyer": "aw_prospective_buyer.csv",
    "FactCallCenter": "aw_call_center.csv",
    "vAssocSeqOrders": "aw_assoc_seq_orders.csv",
    "vAssocSeqLineItems": "aw_assoc_seq_line_items.csv",
}
EXAMPLES = Path(__file__).parents[1] / "examples" / "dmx"
ASKED = "SELECT t.[Customer Key], [Bike Buyer], PredictProbability([Bike Buyer], 1) FROM [Bike Net]"
SINGLETON = """SELECT Predict([Bike Buyer]), 100 * PredictProbability([Bike Buyer], 1)
FROM [Bike Net] NATURAL PREDICTION JOIN
(SELECT 35 AS [Age], 0 AS [Cars], 'Pacific' AS [Region]) AS t"""


def median_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        neuromine.connect(Path(folder, "aw.duckdb")) as mine,
    ):
        for table, file in TABLES.items():
            mine.write(table, Path(sys.argv[1], file))
        for script in sorted(EXAMPLES.glob("*.dmx")):
            started = time.perf_counter()
            for result in mine.dmx_results(script.read_text()):
                print(result.message or result.rows[:12].to_pandas().to_string())
            print(f"{script.name}: {time.perf_counter() - started:.1f} s\n")

        cases = mine.dmx("SELECT * FROM [Targeted Mailing].CASES").drop_columns("Bike Buyer")
        mine.write("many", cases.take(np.arange(1_000_000) % len(cases)))
        model, join = (
            mine.model("Bike Net"),
            "NATURAL PREDICTION JOIN OPENQUERY(db, 'SELECT * FROM many') AS t",
        )
        plain = median_seconds(lambda: model.predict("many"), 5)
        joined = median_seconds(lambda: mine.dmx(f"{ASKED} {join}"), 5)
        print(f"A million rows: predict {plain:.2f} s, join {joined:.2f} s, {joined / plain:.2f} ×")
        print(
            f"A singleton query: {1000 * median_seconds(lambda: mine.dmx(SINGLETON), 200):.1f} ms"
        )
