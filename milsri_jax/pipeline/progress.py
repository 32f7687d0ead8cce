"""Progress bars on stderr."""

import sys

from tqdm.auto import tqdm


def progress_bar(total: int, title: str, unit: str, shown: bool) -> tqdm:
    pause = 0.2 if sys.stderr.isatty() else 2.0  # a log file keeps every update
    return tqdm(
        total=total, desc=title, unit=unit, disable=not shown, mininterval=pause, smoothing=0
    )
