"""Loads from the Hugging Face hub or a folder. Code that comes with a model is never run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final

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
    # RoBERTa's first two positions are not for text.
    positions = getattr(config, "max_position_embeddings", MAX_POSITIONS) - 2
    backend.enable_truncation(min(max_pieces, positions))
    backend.no_padding()
    return network, backend, set(report["missing_keys"])


def card_languages(name: str) -> list[str]:
    """Empty where there is no model card, or it names none."""
    with suppress(OSError, ValueError):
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
