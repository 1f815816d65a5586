"""A served transformer's graph and tokenizer on disk. A digest ties them to its settings."""

from hashlib import blake2b
from pathlib import Path

from stimmung.models.base import GRAPH_FILE, TOKENIZER_FILE


def digest(graph: bytes, tokenizer: bytes) -> str:
    found = blake2b(graph, digest_size=16)
    found.update(tokenizer)
    return found.hexdigest()


def write(folder: Path, graph: bytes, tokenizer: bytes) -> None:
    (folder / GRAPH_FILE).write_bytes(graph)
    (folder / TOKENIZER_FILE).write_bytes(tokenizer)


def read(folder: Path, saved_digest: str) -> tuple[bytes, bytes]:
    graph, tokenizer = ((folder / name).read_bytes() for name in (GRAPH_FILE, TOKENIZER_FILE))
    if digest(graph, tokenizer) != saved_digest:
        raise ValueError(f"{GRAPH_FILE} or {TOKENIZER_FILE} is not the file that was saved")
    return graph, tokenizer
