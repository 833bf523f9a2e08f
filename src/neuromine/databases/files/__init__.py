"""Users' data files: delimited text, spreadsheets, JSON and Parquet."""

from neuromine.databases.files.formats import is_delimited, is_file_name
from neuromine.databases.files.reading import read_file
from neuromine.databases.files.tables import FileTable
from neuromine.databases.files.writing import check_writable, write_bytes, write_file

__all__ = [
    "FileTable",
    "check_writable",
    "is_delimited",
    "is_file_name",
    "read_file",
    "write_bytes",
    "write_file",
]
