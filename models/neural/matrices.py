"""Yessenalina and Cardie (2011): each word is a matrix, and a sentence is their product."""

import torch
from torch import Tensor, nn

from stimmung.models.neural.network import Encoder, Encoding, Shape
from stimmung.models.neural.sentences import Batch

# In a longer sentence each word counts for less, or the product would grow exponentially.
_FULL_WORDS = 32


class MatrixSpace(Encoder):
    """A word's numbers are its distance from the identity, so that long products do not vanish.

    The matrices are affine: their last column stays 0, …, 0, 1.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.side = shape.dimensions
        self.word_size = self.summary_size = self.side * (self.side - 1)

    def forward(self, words: Tensor, batch: Batch) -> Encoding:
        identity = torch.eye(self.side, dtype=words.dtype, device=words.device)
        is_word = batch.mask.to(words.dtype)
        lengths = is_word.sum(dim=1, keepdim=True)
        shares = is_word / self.side * (_FULL_WORDS / lengths.clamp(min=_FULL_WORDS))
        changes = torch.unflatten(words * shares[..., None], 2, (self.side, -1))
        product = product_of(identity + nn.functional.pad(changes, (0, 1)))
        return Encoding((product - identity)[..., :-1].flatten(1) * self.side)


def product_of(matrices: Tensor) -> Tensor:
    """Of each row's matrices, in order. Neighbours are paired off, which takes log n steps."""
    while (count := matrices.shape[1]) > 1:
        pairs = matrices[:, : count - 1 : 2] @ matrices[:, 1::2]
        matrices = torch.cat([pairs, matrices[:, -1:]], dim=1) if count % 2 else pairs
    return matrices[:, 0]
