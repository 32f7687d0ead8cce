"""Optional packages, which are imported only where they are used."""

import importlib
from types import ModuleType

_EXTRA_OF = dict.fromkeys(("av", "PIL", "huggingface_hub"), "video")
_EXTRA_OF |= {"sklearn": "sklearn", "cv2": "descriptors"}


def explain(error: ModuleNotFoundError) -> str:
    """What is missing and, if an extra has it, how to install that."""
    package = (error.name or "").partition(".")[0]
    if package == "h5py":
        return "This needs h5py, which has no build for Python 3.15 yet. Use Python 3.14."
    if package not in _EXTRA_OF:
        return str(error)
    extra = _EXTRA_OF[package]
    command = f'pip install "milsri_jax[{extra}]"'
    return f"This needs {package}, from the `{extra}` extra. Run: {command}"


def require(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(explain(error)) from None
