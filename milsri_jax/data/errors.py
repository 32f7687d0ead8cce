"""The errors of reading a file."""

import contextlib
import csv
from collections.abc import Iterator
from pathlib import Path


class Refused(ValueError):
    """The file is sound, but the user has to settle something about it."""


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
