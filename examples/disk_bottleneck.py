"""Generate three days of SQL Server monitoring data, for docs/disk-bottleneck.md.

Nothing here was measured. The tables borrow the column names of SQL Server's views, with the time
of each poll added, and the numbers come from the rule in `read_latency` and a seed.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

MINUTES = 3 * 24 * 60
START = np.datetime64("2026-03-02T00:00:00")
PAGE = 8192
SLOW_FILE = "Sales_data"
# name: database_id, file_id, reads and writes a minute, and milliseconds for each
FILES = {
    SLOW_FILE: (5, 1, 3_000, 900, 4.0),
    "Sales_log": (5, 2, 20, 9_000, 0.8),
    "Archive_data": (6, 1, 9_000, 60, 1.0),  # a decoy: the largest file, and the most read
    "tempdev": (2, 1, 2_000, 2_500, 1.2),
}
SCAN = "SELECT * FROM OrderLines"
# text: the share of minutes in which it runs, and in those its executions, CPU ms and page reads
QUERIES = {
    SCAN: (0.12, 1, 900, 60_000),
    "SELECT Price(Sku) FROM Items": (0.15, 2, 25_000, 10),  # the most CPU
    "SELECT * FROM Archive..Orders": (0.10, 1, 4_000, 150_000),  # the most reads
    "SELECT * FROM Carts WHERE No=@n": (0.90, 4_000, 1, 0.05),  # the most often
    "UPDATE Stock SET Held = @n": (0.50, 300, 2, 0.2),
    "DELETE FROM ExpiredSessions": (0.20, 1, 150, 200),
}


def read_latency(scan: NDArray, backup: NDArray, checkpoint: NDArray) -> NDArray:
    """The planted causes, as a factor on the slow file's time per read.

    `scan` and `backup` are 0 or 1, and `checkpoint` is in thousands of pages.
    """
    return 1 + 3 * scan + 2.5 * backup + 0.25 * checkpoint + 4 * scan * backup


class Server:
    """What happens in each minute, and how each view would show it."""

    def __init__(self, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.times = START + np.arange(MINUTES) * np.timedelta64(60, "s")
        self.restart = int(random.integers(MINUTES // 3, 2 * MINUTES // 3))
        self.restarted = np.arange(MINUTES) >= self.restart
        self.ran = {text: self.sometimes(share) for text, (share, *_) in QUERIES.items()}
        self.backup = self.sometimes(0.15, minutes=8)
        self.checkpoint_pages = self.sometimes(0.3) * self.about(7_000, 0.5)
        self.slowness = read_latency(self.ran[SCAN], self.backup, self.checkpoint_pages / 1000)
        self.reads = {name: self.about(file[2], 0.1) for name, file in FILES.items()}
        self.stalls = {
            name: self.reads[name] * self.about(file[4], 0.1) for name, file in FILES.items()
        }
        self.stalls[SLOW_FILE] *= self.slowness
        self.handles = {name: self.handle() for name in FILES}

    def sometimes(self, share: float, minutes: int = 1) -> NDArray:
        return np.repeat(self.random.random(MINUTES // minutes) < share, minutes)

    def about(self, level: float, spread: float = 0.25) -> NDArray:
        return level * self.random.lognormal(0, spread, MINUTES)

    def total(self, amounts: NDArray, uptime: int = 20_000) -> NDArray:
        """A counter: it has run for `uptime` minutes, and starts again with the server."""
        totals = np.cumsum(np.round(amounts)).astype(np.int64)
        before = totals + int(np.mean(amounts) * uptime)
        return np.where(self.restarted, totals - totals[self.restart - 1], before)

    def handle(self) -> NDArray:
        """Windows gives a file another handle after the restart."""
        first, second = (f"0x{4 * n:016X}" for n in self.random.integers(300, 60_000, 2))
        return np.where(self.restarted, second, first)

    def binary(self, size: int) -> str:
        return "0x" + self.random.bytes(size).hex().upper()

    def polls(self, **columns: ArrayLike) -> pa.Table:
        """A row a minute. A lone value is repeated."""
        full = {name: np.broadcast_to(values, MINUTES).copy() for name, values in columns.items()}
        return pa.table({"polled_at": self.times, **full})

    def file_stats(self) -> Iterator[pa.Table]:
        for name, (database_id, file_id, reads, writes, latency) in FILES.items():
            written = self.about(writes)
            read_ms = self.total(self.stalls[name])
            write_ms = self.total(written * self.about(latency))
            yield self.polls(
                database_id=database_id,
                file_id=file_id,
                name=name,  # joined from sys.master_files
                num_of_reads=self.total(self.reads[name]),
                num_of_bytes_read=self.total(self.reads[name] * self.about(4 * PAGE)),
                io_stall_read_ms=read_ms,
                num_of_writes=self.total(written),
                num_of_bytes_written=self.total(written * self.about(PAGE)),
                io_stall_write_ms=write_ms,
                io_stall=read_ms + write_ms,
                size_on_disk_bytes=(reads + 500) * 2**25,
                file_handle=self.handles[name],
            )

    def pending_io(self) -> Iterator[pa.Table]:
        """The requests in flight at each poll: on average, the stall for each ms (Little's law)."""
        schedulers = 0x1F4_A002_0040 + 0x2_0000 * np.arange(8, dtype=np.uint64)
        for name, stalls in self.stalls.items():
            minute = np.repeat(np.arange(MINUTES), self.random.poisson(stalls / 60_000))
            latency = (stalls / self.reads[name])[minute]
            addresses = self.random.integers(2**40, 2**47, len(minute), np.uint64) & ~np.uint64(15)
            yield pa.table(
                {
                    "polled_at": self.times[minute],
                    "io_completion_request_address": addresses,
                    "io_type": np.full(len(minute), "disk"),
                    "io_pending_ms_ticks": self.random.exponential(latency).astype(np.int64),
                    "io_pending": np.ones(len(minute), np.int64),
                    "scheduler_address": self.random.choice(schedulers, len(minute)),
                    "io_handle": self.handles[name][minute],
                }
            )

    def wait_stats(self) -> Iterator[pa.Table]:
        waits = {
            "PAGEIOLATCH_SH": self.stalls[SLOW_FILE] * self.about(0.9, 0.02),  # a symptom
            "CXPACKET": self.about(90_000, 0.6),  # the largest wait, and harmless
            "LCK_M_X": self.sometimes(0.1) * self.about(40_000, 0.8),
            "SOS_SCHEDULER_YIELD": self.about(6_000),
        }
        for name, waited in waits.items():
            yield self.polls(
                wait_type=name,
                waiting_tasks_count=self.total(waited / self.about(12)),
                wait_time_ms=self.total(waited),
                signal_wait_time_ms=self.total(waited * self.about(0.04)),
            )

    def performance_counters(self) -> Iterator[pa.Table]:
        """One that is named "/sec" is a running total all the same."""
        running, gauge = 272696576, 65792
        backed_up = self.backup * self.about(6e9, 0.1)
        counters = [
            ("Buffer Manager", "Checkpoint pages/sec", running, self.checkpoint_pages),
            ("Databases", "Backup/Restore Throughput/sec", running, backed_up),
            ("SQL Statistics", "Batch Requests/sec", running, self.about(30_000)),
            ("SQL Statistics", "SQL Compilations/sec", running, self.about(900, 0.5)),
            ("General Statistics", "User Connections", gauge, self.about(220, 0.15)),
        ]
        for group, name, kind, values in counters:
            yield self.polls(
                object_name=f"SQLServer:{group}",
                counter_name=name,
                instance_name="_Total" * (group == "Databases"),
                cntr_value=self.total(values) if kind == running else values.astype(np.int64),
                cntr_type=kind,
            )

    def query_stats(self) -> Iterator[pa.Table]:
        """A plan is listed from its first run. The restart empties the cache."""
        for text, (_, executions, cpu_ms, pages) in QUERIES.items():
            ran = self.ran[text]
            count = ran * np.ceil(self.about(executions))
            ended = self.times - self.random.integers(1, 60, MINUTES) * np.timedelta64(1, "s")
            last = np.maximum.accumulate(np.where(ran, ended, START - np.timedelta64(1, "h")))
            rows = self.polls(
                query_hash=self.binary(8),
                plan_handle=np.where(self.restarted, self.binary(44), self.binary(44)),
                text=text,  # from sys.dm_exec_sql_text
                last_execution_time=last,
                execution_count=self.total(count),
                total_worker_time=self.total(count * self.about(1000 * cpu_ms)),
                total_physical_reads=self.total(count * self.about(pages)),
            )
            yield rows.filter(rows["execution_count"].to_numpy() > 0)

    def space_used(self) -> Iterator[pa.Table]:
        """sp_spaceused gives its sizes as text."""
        data = 61_000_000 + 8 * np.cumsum(self.random.poisson(40, MINUTES))
        index, unused = data // 4, self.about(90_000, 0.1).astype(np.int64)
        sizes = {"reserved": data + index + unused, "data": data}
        sizes |= {"index_size": index, "unused": unused}
        yield self.polls(
            database_name="Sales",
            database_size="128640.00 MB",
            **{name: [f"{size} KB" for size in own] for name, own in sizes.items()},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="the DuckDB file to create")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.database.exists():
        parser.error(f"{given.database} exists. Remove it, or name another file.")
    server = Server(given.seed)
    tables = {
        "dm_io_virtual_file_stats": server.file_stats(),
        "dm_io_pending_io_requests": server.pending_io(),
        "dm_os_wait_stats": server.wait_stats(),
        "dm_os_performance_counters": server.performance_counters(),
        "dm_exec_query_stats": server.query_stats(),
        "sp_spaceused": server.space_used(),
    }
    with duckdb.connect(given.database) as database:
        for name, parts in tables.items():
            rows = pa.concat_tables(parts).sort_by("polled_at")
            database.from_arrow(rows).create(name)
            database.execute(f"COMMENT ON TABLE {name} IS 'Generated, not measured'")
            print(f"{name}: {len(rows):,} generated rows")
        database.execute(Path(__file__).with_suffix(".sql").read_text("utf-8"))


if __name__ == "__main__":
    main()
