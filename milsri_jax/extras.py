"""Optional packages, which are imported only where they are used."""

import importlib
from types import ModuleType

_EXTRA_OF = dict.fromkeys(("av", "PIL", "huggingface_hub", "safetensors"), "video")
_EXTRA_OF["sklearn"] = "sklearn"


def explain(error: ModuleNotFoundError) -> str:
    """What is missing and, if an extra has it, how to install that."""
    package = (error.name or "").partition(".")[0]
    if package not in _EXTRA_OF:
        return str(error)
    extra = _EXTRA_OF[package]
    command = f'pip install ".[{extra}]"'
    return f"This needs {package}, from the `{extra}` extra. In the clone, run: {command}"


def require(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(explain(error)) from None
