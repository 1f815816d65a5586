"""Where each corpus is, on what terms, and how its files become training, dev and test splits."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Final, NamedTuple

from stimmung.schemas.decoding import Fields
from stimmung.schemas.escapes import unescape_tweeteval
from stimmung.schemas.messages import LABELS

HOST: Final = "https://raw.githubusercontent.com"
SPLITS: Final = ("train", "dev", "test")

# Each file's text, by its path below the corpus's upstream folder.
Files = Mapping[str, str]
# The records of each JSON Lines file to write.
Splits = dict[str, list[Fields]]


class Repository(NamedTuple):
    name: str
    commit: str
    checksum_file: str


class Upstream(NamedTuple):
    repository: Repository
    folder: str
    credit: str
    licence: str
    convert: Callable[[Files], Splits]

    def checksums(self) -> dict[str, str]:
        """The SHA-256 of each of its files."""
        listing = Path(__file__).with_name(self.repository.checksum_file).read_text("ascii")
        return {
            path.removeprefix(self.folder): checksum
            for checksum, path in map(str.split, listing.splitlines())
            if path.startswith(self.folder)
        }


def _potts(files: Files) -> Splits:
    return _thesis_splits(files, "not-preprocessed/")


def _sb10k(files: Files) -> Splits:
    return _thesis_splits(files, "corpus_v1.0.cgsa.tsv")


def _thesis_splits(files: Files, raw_files: str) -> Splits:
    """Labels and splits are the preprocessed files'. Their last column gives the label away."""
    texts = {post_id: text for post_id, _, text, *_ in _rows(files, raw_files)}
    splits: Splits = {}
    for split in SPLITS:
        raw, parsed = splits[split], splits[f"parsed/{split}"] = [], []
        for post_id, label, tokens, lemmas, tags, arcs, *_ in _rows(
            files, f"preprocessed/{split}/"
        ):
            post = {"id": post_id, "lang": "de", "label": label}
            links = [arc.partition("/") for arc in arcs.split()]
            analysis = {
                "tokens": tokens.split(),
                "lemmas": lemmas.split(),
                "tags": tags.split(),
                "heads": [int(head) for head, _, _ in links],
                "relations": [relation for _, _, relation in links],
            }
            raw.append(post | {"text": texts[post_id]})
            parsed.append(post | analysis)
    return splits


def _rows(files: Files, prefix: str) -> Iterator[list[str]]:
    for path, text in files.items():
        if path.startswith(prefix):
            yield from (line.split("\t") for line in text.split("\n") if line)


def _tweeteval(files: Files) -> Splits:
    splits: Splits = {}
    for split, theirs in zip(SPLITS, ("train", "val", "test"), strict=True):
        texts = files[f"{theirs}_text.txt"].removesuffix("\n").split("\n")
        rows = enumerate(zip(texts, files[f"{theirs}_labels.txt"].split(), strict=True), 1)
        splits[split] = [
            {
                "id": f"{split}-{line}",
                "lang": "en",
                "label": LABELS[int(rank)],
                "text": unescape_tweeteval(text.strip()),
            }
            for line, (text, rank) in rows
        ]
    return splits


_CGSA = Repository(
    "WladimirSidorenko/CGSA", "386d02cb6e62d7fddf949a9acfea2e6c51d18943", "cgsa.sha256"
)
_TWEETEVAL = Repository(
    "cardiffnlp/tweeteval", "4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66", "tweeteval.sha256"
)
CORPORA: Final = {
    "potts": Upstream(
        _CGSA,
        "data/PotTS/",
        "PotTS, the Potsdam Twitter Sentiment Corpus. Uladzimir Sidarenka, 2016.",
        "MIT, https://opensource.org/license/mit",
        _potts,
    ),
    "sb10k": Upstream(
        _CGSA,
        "data/SB10k/",
        "SB10k. Mark Cieliebak, Jan Deriu, Dominic Egger and Fatih Uzdilli, 2017.",
        "CC BY 4.0, https://creativecommons.org/licenses/by/4.0/",
        _sb10k,
    ),
    "tweeteval": Upstream(
        _TWEETEVAL,
        "datasets/sentiment/",
        "SemEval 2013-2017, as collected in TweetEval. Francesco Barbieri and others, 2020.",
        "CC BY 3.0, https://creativecommons.org/licenses/by/3.0/",
        _tweeteval,
    ),
}
