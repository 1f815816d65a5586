"""Loads from the Hugging Face hub or a folder. Code that comes with a model is never run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final

import torch
import yaml
from huggingface_hub import metadata_load
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.utils import cached_file
from transformers.utils import logging as transformers_log

from stimmung.schemas.errors import StimmungError
from stimmung.schemas.spellings import parse_language

MAX_POSITIONS: Final = 512


def load(
    name: str, auto_model: Any, max_pieces: int
) -> tuple[PreTrainedModel, Tokenizer, set[str]]:
    """The network, its tokenizer, and the names of the weights that the files lack."""
    transformers_log.set_verbosity_error()
    transformers_log.disable_progress_bar()
    with _in_one_line():
        config = _config(name)
        tokenizer = AutoTokenizer.from_pretrained(name, config=config, trust_remote_code=False)
        network, report = auto_model.from_pretrained(
            name, config=config, dtype="float32", trust_remote_code=False, output_loading_info=True
        )
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None or len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise StimmungError("it has no tokenizer.json, and no vocabulary to make one of")
    if len(tokenizer) > len(network.get_input_embeddings().weight):
        raise StimmungError("its tokenizer has more word pieces than its weights")
    # RoBERTa's first two positions are not for text. XLNet has -1 for no limit.
    positions = getattr(config, "max_position_embeddings", -1) - 2
    backend.enable_truncation(min(max_pieces, positions) if positions > 0 else max_pieces)
    backend.no_padding()
    with _in_one_line(), torch.no_grad():
        network(input_ids=torch.tensor([backend.encode("a trial").ids]))
    return network, backend, set(report["missing_keys"])


def public_name(name: str) -> str:
    """A folder's path is the trainer's own business."""
    return Path(name).name if Path(name).is_dir() else name


def card_languages(name: str) -> list[str]:
    """Empty where there is no model card, or it names none."""
    with suppress(OSError, ValueError, yaml.YAMLError):
        if card := cached_file(name, "README.md"):
            named = (metadata_load(card) or {}).get("language") or []
            tags = map(str, [named] if isinstance(named, str) else named)
            return [parse_language(tag) or tag for tag in tags]
    return []


def _config(name: str) -> PreTrainedConfig:
    if not Path(name).is_dir() and (name[0] in "./~" or name.count("/") > 1):
        raise StimmungError("there is no such folder")
    settings, _ = PreTrainedConfig.get_config_dict(name)
    if not settings:
        raise StimmungError("there is no config.json")
    # Without its code, even a known architecture could give other answers than it was meant to.
    if settings.get("auto_map"):
        raise StimmungError("it brings code to run it with, and a model's own code is never run")
    # Early BERT models, such as gbert-base, do not say what they are.
    kind = settings.pop("model_type", "bert")
    # An implementation can be the name of a kernel on the hub, which is code.
    settings = {key: value for key, value in settings.items() if "implementation" not in key}
    settings["return_dict"] = True
    try:
        config: PreTrainedConfig = AutoConfig.for_model(kind, **settings)
    except ValueError:
        raise StimmungError(f"transformers does not know the architecture {kind!r}") from None
    return config


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except StimmungError:
        raise
    # The hub, the unpickler, safetensors and tokenizers share no error class.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise StimmungError(f"it cannot be loaded: {cause}") from None
