"""Writes the report: one HTML file that holds its data, pictures, style and script."""

import base64
import gzip
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from milsri_jax import __version__
from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.data import files
from milsri_jax.data.dataset import Dataset
from milsri_jax.pipeline.detector import Detector
from milsri_jax.report.content import MAX_BARS, Content
from milsri_jax.report.media import describe_videos

_FIRST_LINE = b"<!DOCTYPE html><!-- milsri report -->"
_SUMMARY = ("name", "predicted", "positives", "basis", "ap", "auc")


def write_report(
    detector: Detector,
    data: Dataset,
    path: str | os.PathLike[str],
    *,
    training_data: Dataset | None = None,
    events: Sequence[str] | None = None,
    title: str = "Event report",
    timeline_shots: int = 400_000,
    thumbnail_megabytes: float = 10.0,
) -> dict[str, Any]:
    """Writes a page that shows, for each event, the ranked videos and the shots that decided.

    Args:
      detector: The trained model.
      data: The videos to rank, with or without labels.
      path: The HTML file. It appears whole or not at all, and replaces only an earlier report.
      training_data: What `detector` was trained on, unless `data` holds that. It gives the kinds
        of training shots, and pictures for the doubtful labels.
      events: Only these.
      title: The page's heading.
      timeline_shots: The most shots to embed in the ranking's timelines, over all events.
      thumbnail_megabytes: The most that thumbnails may add to the file.

    Returns:
      `videos`; `training_videos`, the number of them that the model trained on; and by event,
      `predicted`, `positives`, `ap`, `auc` and the `basis` of those two: "test" or "held out".
    """
    path, events = Path(path), events or detector.events
    claim(path)
    for event in events:
        one_of("An event", event, detector.events)
    checks.non_negative("timeline_shots", timeline_shots)
    checks.non_negative("thumbnail_megabytes", thumbnail_megabytes)

    content, summaries, packed = Content(detector, data, training_data), [], []
    for event in events:
        told = content.event(event, timeline_shots // len(events))
        summaries.append({key: told[key] for key in _SUMMARY})
        packed.append(_pack(told))
    pictures, all_pictured = content.album.pictures(thumbnail_megabytes * 1e6)
    sources = [describe_videos(found.data, path) for found in content.sources]
    seen = np.flatnonzero(content.seen).tolist()
    page = _template().render(
        title=title,
        version=__version__,
        detector=detector,
        data=data.summary(),
        seen=len(seen),
        same_number=int(content.same_number.sum()),
        foreign_labels=() if content.signs else data.events,
        failed=list(data.failed),
        events=summaries,
        packed_events=packed,
        shared=_pack({"sources": sources, "seen": seen}),
        pictures=pictures,
        picture_limit=None if all_pictured else thumbnail_megabytes,
        timeline_shots=timeline_shots,
        max_bars=MAX_BARS,
    )
    with files.replacing(path) as draft:
        draft.write_bytes(_FIRST_LINE + b"\n" + page.encode(errors="replace"))
    by_event = {summary.pop("name"): summary for summary in summaries}
    return {"videos": len(data.ids), "training_videos": len(seen), "events": by_event}


def claim(path: Path) -> None:
    """Raises if writing to `path` would destroy anything but an earlier report."""
    files.claim(path, "an HTML file", lambda head: head.startswith(_FIRST_LINE))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["count"] = "{:,}".format
    return environment.get_template("page.html")


def _pack(values: Any) -> str:
    """Gzip keeps the page small, and base64 leaves no markup in users' names."""
    text = json.dumps(values, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()
