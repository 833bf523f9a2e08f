"""What a file's name says about its format."""

from os import PathLike, fspath
from pathlib import PurePath

STANDARD_STREAM = "-"
TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
SPREADSHEET_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
READ_ENDINGS = (*TEXT_ENDINGS, ".parquet", *SPREADSHEET_ENDINGS)
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def format_of(name: str) -> tuple[str, str | None]:
    """The ending that gives the format, and Arrow's name for the compression, if any."""
    if name == STANDARD_STREAM:
        return ".csv", None
    path = PurePath(name.lower())
    inner = PurePath(path.stem).suffix
    if path.suffix in COMPRESSIONS and inner in TEXT_ENDINGS:
        return inner, COMPRESSIONS[path.suffix]
    return path.suffix, None


def is_delimited(name: str | PathLike[str]) -> bool:
    return format_of(fspath(name))[0] in (".csv", ".tsv", ".txt")


def is_file_name(source: str) -> bool:
    """Whether the text ends like a data file that we read, or is "-"."""
    return format_of(source)[0] in READ_ENDINGS
