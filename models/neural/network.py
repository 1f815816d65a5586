"""What the eight networks share: word vectors go through a method's encoder to a softmax layer."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from stimmung.models.neural.sentences import Batch
from stimmung.schemas.messages import LABELS


@contextmanager
def on_one_thread() -> Iterator[None]:
    """These networks gain little from more threads, and crawl when those share a core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Shape(NamedTuple):
    """`units` are the filters of a convolution, or the cells of an LSTM in each direction."""

    dimensions: int
    units: int = 0
    without: frozenset[str] = frozenset()


class Encoding(NamedTuple):
    """A vector for each sentence; and by its name, each attention's weights for the words."""

    summary: Tensor
    attention: Mapping[str, Tensor] = MappingProxyType({})


class Encoder(nn.Module):
    """Takes `word_size` numbers for each word, and gives `summary_size` for each sentence.

    A word of zeros says nothing.
    """

    reads_trees: ClassVar[bool] = False
    reads_lexicon: ClassVar[bool] = False

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.word_size = self.summary_size = shape.dimensions

    def forward(self, words: Tensor, batch: Batch) -> Encoding:
        raise NotImplementedError


class Network(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.output = nn.Linear(encoder.summary_size, len(LABELS))

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The logits, and the attention."""
        summary, attention = self.encoder(words, batch)
        return self.output(summary), attention
