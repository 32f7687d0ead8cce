"""Errors that name the file that was being read."""

import contextlib
import csv
from collections.abc import Iterator
from pathlib import Path


class _Unreadable(ValueError):
    """Names its file already."""


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts the file's name into the errors raised while it is read."""
    path.stat()  # a missing file is reported as such, whatever its name
    try:
        yield
    except _Unreadable:
        raise
    except UnicodeDecodeError:
        raise _Unreadable(f"Cannot read {path}: it is not UTF-8 text. Save it as that.") from None
    except (ValueError, EOFError, csv.Error) as error:
        raise _Unreadable(f"Cannot read {path}: {error}") from None
