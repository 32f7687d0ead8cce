"""Each plot draws on `ax`, or on a new figure, and returns the axes. None changes a setting."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import imread
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from milsri_jax.data.dataset import Dataset
from milsri_jax.metrics.ranking import average_precision
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.predictions import Predictions
from milsri_jax.report.shots import all_shots, kind_examples
from milsri_jax.report.training_set import require_training_set

_BLUE, _GREY, _ORANGE = "#2459c8", "#7c8798", "#e08a00"
_VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name may hold a $


def plot_timeline(
    found: Predictions, video: str, event: str | None = None, ax: Axes | None = None
) -> Axes:
    """A bar for each shot's score, over time if the data has times. The best one is blue."""
    event = _event(found.events, event)
    if video not in found.data.ids:
        raise ValueError(f"There is no video {video!r}; the first is {found.data.ids[0]!r}.")
    shots = all_shots(found, event).of_video(found.data.ids.index(video))
    timed = np.isfinite(shots.start + shots.end).all()
    start, end = (shots.start, shots.end) if timed else (shots.shot - 0.5, shots.shot + 0.5)
    colours = np.where(shots.score == shots.score.max(), _BLUE, _GREY)
    ax = _axes(ax, f"{video}: {event}", "Time" if timed else "Shot", "Score")
    ax.bar(start, shots.score, 0.94 * (end - start), align="edge", color=colours)
    return ax


def plot_precision_recall(
    labels: Any,
    scores: Any,
    ax: Axes | None = None,
    *,
    threshold: float | None = None,
    title: str = "",
) -> Axes:
    """The area under the steps is the average precision. A dot marks `threshold`."""
    area = average_precision(labels, scores)
    positive, scores = np.asarray(labels) > 0, np.asarray(scores, float)
    if scores.ndim != 1 or not positive.any():
        raise ValueError("A precision-recall curve needs one score per video, and a positive.")

    def reaching(cuts: Any) -> tuple[np.ndarray, np.ndarray]:
        hits, listed = (len(s) - np.sort(s).searchsorted(cuts) for s in (scores[positive], scores))
        return hits / positive.sum(), hits / listed

    recall, precision = reaching(np.unique(np.r_[scores[positive], scores.min()])[::-1])
    ax = _axes(ax, title, "Recall", "Precision")
    ax.step(np.r_[0, recall], np.r_[precision[0], precision], color=_BLUE, label=f"AP {area:.3f}")
    ax.axhline(positive.mean(), color=_GREY, linestyle=":", label="Chance")
    if threshold is not None and scores.max() >= threshold:
        ax.plot(*reaching(threshold), "o", color=_ORANGE, label="Threshold")
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03))
    ax.legend(edgecolor="0.9", framealpha=0.9)
    return ax


def plot_search(detector: Detector, event: str | None = None, ax: Axes | None = None) -> Axes:
    """The best validation merit of each pair of lam and gamma. A frame marks the chosen pair."""
    event = _event(detector.events, event)
    own = detector.by_event[event]
    ax = _axes(ax, event, "\N{GREEK SMALL LETTER GAMMA}", "λ")
    if not len(own.pair_merits):
        ax.text(0.5, 0.5, "No pair was validated", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return ax
    table = pd.DataFrame(own.pair_merits).pivot(index=0, columns=1, values=2)
    lams, gammas = table.index.tolist(), table.columns.tolist()
    low, high = own.pair_merits[:, 2].min(), own.pair_merits[:, 2].max()
    span = max(high - low, 0.05)  # so that mere noise does not fill the scale
    cells = np.arange(len(gammas)), np.arange(len(lams)), table.to_numpy()
    ax.pcolormesh(*cells, cmap="Blues", vmin=high - 1.15 * span, vmax=high + 0.15 * span)
    crowded = len(gammas) > 5
    for lam, gamma, merit in own.pair_merits:
        x, y = gammas.index(gamma), lams.index(lam)
        colour = "white" if merit > high - 0.35 * span else "black"
        text = f"{merit:.{2 if crowded else 3}f}"
        ax.text(x, y, text, ha="center", va="center", color=colour, size=7 if crowded else 9)
        if (lam, gamma) == (own.settings.lam, own.settings.gamma) and own.settings.rounds != 1:
            corner = x - 0.5, y - 0.5
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=_ORANGE, lw=2.5, clip_on=False))
    ax.set_xticks(cells[0], map(_short, gammas), size=8 if crowded else None)
    ax.set_yticks(cells[1], map(_short, lams), size=8 if crowded else None)
    ax.set(xlim=(-0.5, len(gammas) - 0.5), ylim=(-0.5, len(lams) - 0.5))
    return ax


def plot_selection(detector: Detector, event: str | None = None, ax: Axes | None = None) -> Axes:
    """The share of each class's training shots that is selected, at first and after each round."""
    event = _event(detector.events, event)
    ax = _axes(ax, event, "After round", "Shots selected")
    by_class = detector.by_event[event].model.selected.T
    for counts, name, colour in zip(
        by_class, ("Positive", "Negative"), (_BLUE, _GREY), strict=True
    ):
        label = f"{name}: {counts[-1]:,} of {counts[0]:,}"
        ax.plot(counts / counts[0], "o-", color=colour, markersize=4, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}" if x else "start"))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylim(0, 1.03)
    ax.legend(frameon=False)
    return ax


def plot_shot_kinds(
    detector: Detector,
    training_data: Dataset,
    event: str | None = None,
    ax: Axes | None = None,
    *,
    count: int = 4,
) -> Axes:
    """A column each of reliable, ambiguous and noisy shots from the positive training videos."""
    event = _event(detector.events, event)
    if count < 1:
        raise ValueError(f"count must be 1 or more, but is {count}.")
    kinds = kind_examples(detector, require_training_set(detector, training_data), event, 1, count)
    ax = _axes(ax, event, "", "")
    for column, (_, shots) in enumerate(kinds.values()):
        for place, (row, video, shot) in enumerate(zip(*shots[:3], strict=True)):
            name = f"{training_data.ids[video]}, shot {shot}"
            ax.text(column, place + 0.88, name, ha="center", va="center", size=7, **_VERBATIM)
            if training_data.thumbnails is not None:
                cell = ax.inset_axes((column - 0.5, place, 1, 0.76), transform=ax.transData)
                cell.imshow(imread(io.BytesIO(training_data.thumbnails[row]), "jpeg"))
                cell.set_axis_off()
    ax.set_xticks(range(3), [f"{kind.name.title()} ({n:,})" for kind, (n, _) in kinds.items()])
    ax.set(xlim=(-0.5, 2.5), ylim=(count, 0), yticks=[])
    ax.spines["left"].set_visible(False)
    return ax


def _axes(ax: Axes | None, title: str, x_label: str, y_label: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # it picks a backend, which the page does not need

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_title(title, **_VERBATIM)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _event(events: Sequence[str], event: str | None) -> str:
    if event is None and len(events) == 1:
        return events[0]
    if event is None or event not in events:
        raise ValueError(f"event is {event!r}; expected one of {', '.join(events)}.")
    return event


def _short(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-") if value in (1e-3, 1e-4, 1e-5) else f"{value:g}"
