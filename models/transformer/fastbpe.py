"""Converts BERTweet's fastBPE tokenizer, which transformers has only in Python.

Everything else here needs a tokenizer of the `tokenizers` library, which can be stored as data.
"""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import BertweetTokenizer, PreTrainedModel

# fastBPE's vocabulary marks the pieces that do not end a word, and its merges those that do.
_CONTINUES, _ENDS = "@@", "</w>"


def convert(original: BertweetTokenizer, network: PreTrainedModel) -> Tokenizer:
    """Returns a tokenizer with which the network gives the same answers as with the original.

    Some pieces of the merges are not in the vocabulary, and the original reads them as unknown.
    `tokenizers` needs an id for each, so the network gets copies of the unknown piece's vector.
    """
    special = set(original.all_special_tokens) | set(original.get_added_vocab())
    vocabulary = {
        piece if piece in special else _with_end_mark(piece): number
        for piece, number in original.get_vocab().items()
    }
    merges = [pair for pair in original.bpe_ranks if len(pair) == 2]
    merged = {piece for first, second in merges for piece in (first, second, first + second)}
    unknown = sorted(merged - vocabulary.keys())
    count = len(network.get_input_embeddings().weight)
    vocabulary |= {piece: number for number, piece in enumerate(unknown, count)}
    table = network.resize_token_embeddings(count + len(unknown), mean_resizing=False).weight
    with torch.no_grad():
        table[count:] = table[original.unk_token_id]

    tokenizer = Tokenizer(
        models.BPE(vocabulary, merges, unk_token=original.unk_token, end_of_word_suffix=_ENDS)
    )
    tokenizer.add_special_tokens(original.all_special_tokens)
    tokenizer.add_tokens(list(original.get_added_vocab().keys() - original.all_special_tokens))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(
        (original.sep_token, original.sep_token_id), (original.cls_token, original.cls_token_id)
    )
    tokenizer.decoder = decoders.BPEDecoder(_ENDS)
    return tokenizer


def _with_end_mark(piece: str) -> str:
    return piece.removesuffix(_CONTINUES) if piece.endswith(_CONTINUES) else piece + _ENDS
