"""Names the extra that a method needs, in place of an ImportError."""

from importlib.util import find_spec
from typing import Literal

from stimmung.schemas.errors import StimmungError

_MODULES = {
    "onnx": ("onnxruntime", "tokenizers"),
    "torch": ("torch", "transformers", "onnx", "onnxscript", "onnxruntime", "safetensors"),
}


def require(extra: Literal["onnx", "torch"], purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if not find_spec(module)]:
        raise StimmungError(
            f'{purpose} needs {missing[0]}, which is missing: pip install "stimmung[{extra}]"'
        )
