"""The page's thumbnails, which it embeds, and its videos, to which it links."""

import base64
import os
import urllib.parse
from pathlib import Path
from typing import Any

from milsri_jax.data.dataset import Dataset


class Album:
    """Collects wishes for thumbnails, and grants the most urgent that fit."""

    def __init__(self) -> None:
        self._wishes: list[tuple[float, str, Dataset, int]] = []

    def ask(self, urgency: float, data: Dataset, row: int, key: str) -> None:
        """Lower `urgency` goes first. The page finds the picture by `key`."""
        if data.thumbnails is not None:
            self._wishes.append((urgency, key, data, row))

    def pictures(self, budget: float) -> tuple[dict[str, str], bool]:
        """Base64 JPEGs of `budget` bytes at most, and whether that is all that was wished for."""
        pictures: dict[str, str] = {}
        for _, key, data, row in sorted(self._wishes, key=lambda wish: wish[0]):
            if key not in pictures and data.thumbnails is not None:
                picture = base64.b64encode(data.thumbnails[row]).decode()
                if (budget := budget - len(picture)) < 0:
                    return pictures, False
                pictures[key] = picture
        return pictures, True


def describe_videos(data: Dataset, page: Path) -> dict[str, Any]:
    """What the page needs to name and play the videos."""
    files = data.video_files
    return {
        "ids": data.ids,
        "lengths": data.bags.lengths.tolist(),
        "pictured": data.thumbnails is not None,
        "inSeconds": files is not None or data.extraction is not None,
        "urls": None if files is None else [_url(file, page) for file in files],
        "missing": [video for video, file in enumerate(files or ()) if not os.path.isfile(file)],
    }


def _url(file: Path, page: Path) -> str:
    """Relative, so that the page and the videos can move together."""
    try:
        path = os.path.relpath(file, page.parent)
    except ValueError:  # on another drive
        return Path(file).absolute().as_uri()
    return urllib.parse.quote(os.fsencode(path.replace(os.sep, "/")))
