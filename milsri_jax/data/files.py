"""Output files that appear whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from milsri_jax.data.cells import escape

DRAFT_PREFIX = ".draft-"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        flush(draft)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Writes `frame` so that a spreadsheet shows its text as text."""
    text = frame.select_dtypes("category")
    safe = {name: text[name].cat.rename_categories(escape) for name in text}
    frame.assign(**safe).to_csv(path, index=False, lineterminator="\n")


def claim(path: Path, kind: str, is_ours: Callable[[bytes], bool]) -> None:
    """Raises if writing to `path` would destroy anything but a file that begins as ours do."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name {kind}.")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(1000)
        if head and not is_ours(head):
            raise ValueError(
                f"{path} holds something else, and was left as it is. Name a new file."
            )


def claim_table(path: Path, *headers: str) -> None:
    claim(
        path,
        "a CSV file",
        lambda head: head.decode("utf-8-sig", "replace").partition("\n")[0].strip() in headers,
    )
