"""Reads posts from files, folders and pipes, one record at a time, in any format that it knows."""

from stimmung.schemas.readers.files import STDIN
from stimmung.schemas.readers.options import FORMATS, Mirror, ReadOptions
from stimmung.schemas.readers.reading import Reject, Unusable, read

__all__ = ["FORMATS", "STDIN", "Mirror", "ReadOptions", "Reject", "Unusable", "read"]
