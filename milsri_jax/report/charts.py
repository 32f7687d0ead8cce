"""An event's plots as SVG images for the page."""

import base64
import io

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milsri_jax.methods.catalogue import METHODS
from milsri_jax.pipeline.detector import Detector
from milsri_jax.report import plots

_INK = "#465063"
_STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",  # text as text is a fifth of the size
    "svg.hashsalt": "milsri",  # so that the same input gives the same file
    "figure.figsize": (3.7, 2.9),
    "axes.edgecolor": "#c3cad6",
    "axes.labelcolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
}


def event_charts(
    detector: Detector, event: str, curve: tuple[np.ndarray, np.ndarray] | None
) -> dict[str, str]:
    """Data URLs by name. `curve` is the labels and scores for precision and recall."""
    with matplotlib.style.context(["default", _STYLE]):
        drawn = {"selection": plots.plot_selection(detector, event, _blank())}
        if "lam" in METHODS[detector.method].own:
            drawn["search"] = plots.plot_search(detector, event, _blank())
        if curve is not None:
            threshold = detector.by_event[event].threshold
            drawn["curve"] = plots.plot_precision_recall(*curve, _blank(), threshold=threshold)
        return {name: _data_url(ax) for name, ax in drawn.items()}


def _blank() -> Axes:
    return Figure().add_axes((0.19, 0.16, 0.78, 0.8))  # fixed margins spare a second drawing


def _data_url(ax: Axes) -> str:
    ax.set_title("")  # the page has its own headings
    figure, file = ax.get_figure(), io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
