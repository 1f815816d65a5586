"""Reads JSON Lines, plain text lines, and CSV or TSV with a header, one record at a time."""

from stimmung.schemas.readers.files import FORMATS, STDIN, ReadOptions, Reject, read

__all__ = ["FORMATS", "STDIN", "ReadOptions", "Reject", "read"]
