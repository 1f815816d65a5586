"""Severyn and Moschitti (2015): filters over windows of words, and each one's best match."""

import torch
from torch import Tensor, nn

from stimmung.models.neural.network import Encoder, Encoding, Shape
from stimmung.models.neural.sentences import Batch

WIDTH = 5


class Convolution(Encoder):
    """The windows reach past both ends, so that each word is in as many as any other."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.summary_size = shape.units
        self.filters = nn.Linear(shape.dimensions * WIDTH, shape.units)
        self.dropout = nn.Dropout(0.5)

    def forward(self, words: Tensor, batch: Batch) -> Encoding:
        words = nn.functional.pad(words * batch.mask[..., None], (0, 0, WIDTH - 1, WIDTH - 1))
        matches = torch.relu(self.filters(words.unfold(1, WIDTH, 1).mT.flatten(2)))
        has_word = nn.functional.pad(batch.mask, (WIDTH - 1, 0), value=True)
        return Encoding(self.dropout((matches * has_word[..., None]).amax(dim=1)))
