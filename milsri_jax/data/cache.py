"""Where things are kept that can be made again."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "milsri_jax"


def cached_store(videos: Path, extraction: dict[str, Any]) -> Path:
    """The feature store for these videos and settings, when the user names none."""
    stores = Path(os.environ.get("MILSRI_FEATURE_CACHE") or cache_folder() / "features")
    stores.mkdir(mode=0o700, parents=True, exist_ok=True)  # thumbnails of videos that are private
    key = json.dumps([str(videos), extraction], sort_keys=True)
    return stores / f"{videos.name[:40]}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
