"""Plots for notebooks, and an HTML page that shows which shots decided."""

from milsri_jax.report.page import write_report
from milsri_jax.report.plots import (
    plot_precision_recall,
    plot_search,
    plot_selection,
    plot_shot_kinds,
    plot_timeline,
)

__all__ = [
    "plot_precision_recall",
    "plot_search",
    "plot_selection",
    "plot_shot_kinds",
    "plot_timeline",
    "write_report",
]
