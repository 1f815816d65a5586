"""BiLSTMs with attention: Baziotis et al. (2017), and Sidarenka's lexicon-based attention."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from stimmung.models.neural.network import Encoder, Encoding, Shape
from stimmung.models.neural.sentences import MAX_WORDS, ROOT, Batch


class Noise(nn.Module):
    """Gaussian noise on the word vectors, then dropout."""

    def forward(self, words: Tensor) -> Tensor:
        if not self.training:
            return words
        return nn.functional.dropout(words + 0.2 * torch.randn_like(words), 0.3)


class BiLstm(nn.Module):
    """Two LSTMs that both meet the padding last. Packed batches have no fast kernel on a CPU."""

    def __init__(self, inputs: int, units: int, recurrent_dropout: float) -> None:
        super().__init__()
        self.forth = nn.LSTM(inputs, units, batch_first=True)
        self.back = nn.LSTM(inputs, units, batch_first=True)
        self.dropout = nn.Dropout(recurrent_dropout)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        backwards = mirrored(self._run(self.back, mirrored(words, mask)), mask)
        return torch.cat([self._run(self.forth, words), backwards], dim=2)

    def _run(self, lstm: nn.LSTM, words: Tensor) -> Tensor:
        run: Callable[[Tensor], tuple[Tensor, object]] = lstm
        if self.training:
            # Dropping columns of the recurrent weights drops units of the state, at every step.
            weights = lstm.get_parameter("weight_hh_l0")
            kept = {"weight_hh_l0": weights * self.dropout(torch.ones_like(weights[0]))}
            run = partial(torch.func.functional_call, lstm, kept)
        return run(words)[0]


def mirrored(words: Tensor, mask: Tensor) -> Tensor:
    """Each sentence backwards, with its padding still at the end."""
    places = torch.arange(mask.shape[1], device=mask.device)
    return _taken(words, (mask.sum(dim=1, keepdim=True) - 1 - places).where(mask, places))


def _taken(words: Tensor, places: Tensor) -> Tensor:
    return words.gather(1, places[..., None].expand_as(words))


def attended(scores: Tensor, mask: Tensor) -> Tensor:
    """softmax(tanh(scores)) over each sentence's words. Padding gets no share."""
    return scores.tanh().masked_fill(~mask, -torch.inf).softmax(dim=1)


class PositionalAttention(nn.Module):
    """a = softmax(tanh(α·h_i + β_i))"""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.score = nn.Linear(size, 1, bias=False)
        self.bias = nn.Parameter(torch.zeros(MAX_WORDS))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return attended(self.score(states)[..., 0] + self.bias[: mask.shape[1]], mask)


def lexicon_attention(batch: Batch, dtype: torch.dtype) -> Tensor:
    """b = softmax(tanh(|score_i|))"""
    return attended(batch.scores.to(dtype).abs(), batch.mask)


class ContextAttention(nn.Module):
    """c = softmax(tanh(C[w_i; b_p h_p])), where p is the word's head. A root has zeros for it."""

    def __init__(self, dimensions: int, size: int) -> None:
        super().__init__()
        self.score = nn.Linear(dimensions + size, 1, bias=False)

    def forward(self, words: Tensor, weighted_states: Tensor, batch: Batch) -> Tensor:
        above = _taken(weighted_states, batch.heads.clamp(min=0)) * (batch.heads != ROOT)[..., None]
        return attended(self.score(torch.cat([words, above], dim=2))[..., 0], batch.mask)


class AttentiveLstm(Encoder):
    """The summary has a weighted sum of the last layer's states for each attention."""

    depth: ClassVar[int]
    recurrent_dropout: ClassVar[float]
    attentions: ClassVar[tuple[str, ...]]

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = 2 * shape.units
        self.kept = [name for name in self.attentions if f"{name}-attention" not in shape.without]
        self.summary_size = size * max(1, len(self.kept))
        self.noise = Noise()
        self.layers = nn.ModuleList(
            BiLstm(inputs, shape.units, self.recurrent_dropout)
            for inputs in (shape.dimensions, size)[: self.depth]
        )
        self.dropout = nn.Dropout(0.5)
        if "positional" in self.kept:
            self.positional = PositionalAttention(size)
        if "context" in self.kept:
            self.context = ContextAttention(shape.dimensions, size)

    def forward(self, words: Tensor, batch: Batch) -> Encoding:
        states = words = self.noise(words)
        for layer in self.layers:
            states = self.dropout(layer(states, batch.mask))
        attention = self._attention(words, states, batch)
        # With no attention left, every word counts the same.
        weights = [*attention.values()] or [attended(torch.zeros_like(states[..., 0]), batch.mask)]
        sums = torch.stack(weights, dim=1) @ states
        return Encoding(self.dropout(sums.flatten(1)), attention)

    def _attention(self, words: Tensor, states: Tensor, batch: Batch) -> dict[str, Tensor]:
        attention, by_score = {}, lexicon_attention(batch, states.dtype)
        if "positional" in self.kept:
            attention["positional"] = self.positional(states, batch.mask)
        if "lexicon" in self.kept:
            attention["lexicon"] = by_score
        if "context" in self.kept:
            attention["context"] = self.context(words, by_score[..., None] * states, batch)
        return attention


class Baziotis(AttentiveLstm):
    depth, recurrent_dropout, attentions = 2, 0.25, ("positional",)


class Lba1(AttentiveLstm):
    reads_lexicon = True
    depth, recurrent_dropout, attentions = 1, 0.3, ("positional", "lexicon", "context")


class Lba2(Lba1):
    depth = 2
