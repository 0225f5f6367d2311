"""Binary formats by their first bytes: those that are read, and the names of those that are not."""

import re

PARQUET = b"PAR1"  # the first bytes of such a file, and the last
ARROW_FILE = b"ARROW1\0\0"  # which Feather is too
ARROW_STREAM = b"\xff\xff\xff\xff"

_EXPORT = "Export its rows as Parquet, CSV or JSON Lines."
_UNPACK = "Unpack it first."
_REFUSED = (
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a workbook or a zip file", "Save it as CSV, or unpack it."),
    (rb"SQLite format 3\0", "a SQLite database", "Pipe in a query: sqlite3 -csv -header FILE SQL"),
    (rb".{8}DUCK.\0", "a DuckDB database", "Pipe in a query: duckdb -csv FILE SQL"),
    (rb"ORC[\0-\x08\x11-\x1f]|ORC.{0,64}\0", "an ORC file", _EXPORT),
    (rb"Obj\x01", "an Avro file", _EXPORT),
    (rb"\x89HDF", "an HDF5 file", _EXPORT),
    (rb"\x93NUMPY", "a NumPy array", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"RD[XAB]\d\n|X\n\0\0\0", "an R data file", _EXPORT),
    (rb"FEA1.{0,64}\0", "a Feather file of version 1", "Save it as version 2."),
    (rb"PARE.{0,64}\0", "an encrypted Parquet file", "Decrypt it first."),
    (rb"PAR1\x15|ARROW1\0\0|\xff\xff\xff\xff", "Parquet or Arrow in a compressed file", _UNPACK),
    (rb".{257}ustar[\0 ]", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (rb"\xff\x06\0\0sNaPpY", "compressed with Snappy", _UNPACK),
    (rb"%PDF-", "a PDF document", _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff", "an image", "Give the log itself."),
    (rb"(?:\xef\xbb\xbf)?\s*<(?i:\?xml|!doctype|html|table)\b", "XML or HTML", _EXPORT),
    (rb"version \S+git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
)


def refusal(head: bytes) -> str | None:
    r"""What a file is that starts so, and what to do, if it is of a known form that is not read.

    >>> refusal(b"Obj\x01\x04"), refusal(b"ORCID,label,score")
    ('an Avro file, which is not read. Export its rows as Parquet, CSV or JSON Lines.', None)
    """
    if re.match(rb'\{"|[\w" ]*[,;][\w" ]', head):  # spares most logs the compiling of the patterns
        return None
    for signature, name, advice in _REFUSED:
        if re.match(signature, head, re.DOTALL):
            return f"{name}, which is not read. {advice}"
    return None
