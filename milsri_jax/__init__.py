"""Multi-instance learning by selecting reliable instances (MIL-SRI), in JAX.

Names load on first use, so importing the package costs nothing and changes no setting.
"""

import importlib
from typing import Any

__version__ = "0.3.0"

_EXPORTS = {
    "core.backend": ["tuned_for"],
    "core.bags": ["Bags"],
    "core.checks": ["ConvergenceError", "ConvergenceWarning"],
    "core.features": ["aligned_empty"],
    "core.loop": ["Proposal", "Rule", "StopReason", "TrainsOn"],
    "core.scores": ["bag_scores", "best_shots", "shot_scores"],
    "core.selection": ["ShotKind", "select"],
    "core.svm": ["SVM", "solve_svm"],
    "data.dataset": ["Dataset"],
    "data.frames": ["with_stride"],
    "data.generated": ["med_like"],
    "data.trec": ["write_run"],
    "methods.catalogue": ["grid"],
    "methods.fitting": ["Fit", "fit_rule"],
    "methods.loss": ["milsri_loss"],
    "methods.milsri": ["fit"],
    "methods.settings": ["Settings"],
    "methods.sweep": ["Sweep", "sweep"],
    "nn.head": ["MILHead"],
    "pipeline.detector": ["Detector"],
    "pipeline.evaluation": ["evaluate", "cross_validate"],
    "pipeline.extraction": ["extract"],
    "pipeline.fusion": ["Fusion"],
    "pipeline.loading": ["load"],
    "pipeline.predictions": ["Predictions"],
    "pipeline.run_scoring": ["score_run"],
    "pipeline.segments": ["segments"],
    "pipeline.training": ["train"],
    "report.page": ["write_report"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBMODULES = {"concepts": "concepts", "self_paced": "methods.self_paced"}
__all__ = sorted(_MODULE_OF | _SUBMODULES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{_SUBMODULES[name]}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
