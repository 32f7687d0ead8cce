"""Settles how videos become features, from a caller's options and a model's own settings."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milsri_jax.data.extraction_settings import Extraction, require_same
from milsri_jax.nn import backbones
from milsri_jax.nn.backbones import Backbone
from milsri_jax.pipeline.detector import Detector
from milsri_jax.video.extraction import POOLINGS, pool
from milsri_jax.video.shots import ShotSettings

_SHOT_SETTINGS = tuple(field.name for field in dataclasses.fields(ShotSettings))
_STATED = (*_SHOT_SETTINGS, "pooling")
VIDEO_OPTIONS = ("feature", "weights", "size", "scene_lists", *_STATED)


class Recipe(NamedTuple):
    backbone: Backbone
    shots: ShotSettings
    pooling: str
    scene_lists: Path | None
    extraction: Extraction  # all that decides the features, as JSON values


def settle(
    model: Detector | None,
    feature: str | Backbone | Callable[[np.ndarray], Any] | None = None,
    weights: str | os.PathLike[str] | None = None,
    size: tuple[int, int] | None = None,
    scene_lists: str | os.PathLike[str] | None = None,
    **stated: Any,
) -> Recipe:
    """Takes the options of `extract`. What they leave open is the model's, or the default."""
    if unknown := stated.keys() - set(_STATED):
        raise ValueError(f"There is no option {min(unknown)!r} for videos.")
    if model and model.extraction is None:
        raise ValueError(
            "The model was not trained on videos, so it does not say how to extract their "
            "features. Give it features like those it was trained on."
        )
    own = (model and model.extraction) or {}
    stated = _stated({"feature": feature, "scene_lists": scene_lists} | stated)
    if own:  # before any download
        require_same(own | stated, own, "The model", "Leave that option out, to use the model's.")
    chosen: dict[str, Any] = {"feature": backbones.DEFAULT, "pooling": "mean"} | own | stated
    shots = ShotSettings(**{name: chosen[name] for name in _SHOT_SETTINGS if name in chosen})
    if chosen["pooling"] not in POOLINGS:
        raise ValueError(f"pooling must be {' or '.join(POOLINGS)}, but is {chosen['pooling']!r}.")
    if scene_lists is not None and shots.shots != "csv":
        raise ValueError(f"scene_lists are for shots='csv', not {shots.shots!r}.")
    if feature is None and chosen["feature"] not in backbones.BACKBONES:
        raise ValueError(
            f"The model's features come from the function {chosen['feature']!r}. Pass it as "
            "`feature` to ms.extract, and use the store that this writes."
        )

    backbone = _backbone(feature or chosen["feature"], weights, size, own.get("size"))
    extraction = {
        "feature": backbone.name,
        "fingerprint": backbone.fingerprint,
        "size": list(backbone.size),
        **dataclasses.asdict(shots),
        "pooling": chosen["pooling"],
    }
    if backbone.name not in backbones.BACKBONES:
        extraction["probe"] = _probe(backbone)
    if own:
        require_same(extraction, own, "The model", "Give it the `weights` or `feature` it had.")
    folder = None if scene_lists is None else Path(scene_lists).resolve(strict=True)
    return Recipe(backbone, shots, chosen["pooling"], folder, own or extraction)


def require_agreement(options: dict[str, Any], stored: Extraction) -> None:
    """Raises if `options` ask for other features than a store holds."""
    require_same(stored | _stated(options), stored, "it", "Extract into another folder.")


def _stated(options: dict[str, Any]) -> Extraction:
    """The settings that can be told without loading a network."""
    stated = {name: options[name] for name in _STATED if options.get(name) is not None}
    if options.get("scene_lists") is not None:
        stated.setdefault("shots", "csv")
    if isinstance(options.get("feature"), str):
        stated["feature"] = options["feature"]
    return stated


def _backbone(feature: Any, weights: Any, size: Any, models_size: Any) -> Backbone:
    is_function = not isinstance(feature, str | Backbone)
    if size is not None and not is_function:
        raise ValueError("size is for a plain function; a network has its own.")
    if isinstance(feature, str):
        return backbones.load_backbone(feature, weights)
    if weights is not None:
        raise ValueError(f"weights are for {' and '.join(backbones.BACKBONES)}, given by name.")
    if not is_function:
        return feature
    name = f"{getattr(feature, '__name__', type(feature).__name__)}()"
    return backbones.custom_backbone(feature, name, size or models_size or backbones.SIZE)


def _probe(backbone: Backbone) -> list[float]:
    """What a function makes of a fixed picture. Its name would not show that it was edited.

    Stores and models keep these numbers, so this must never change.
    """
    y, x, colour = np.indices((*backbone.size, 3))
    picture = ((y + 3) * (x + 5) * (colour + 7) // 8 % 256 // (colour + 1)).astype(np.uint8)
    features = pool(backbone(picture[None]), "mean")
    waves = np.cos(np.outer(np.arange(1, 9), np.arange(len(features))))
    return [len(features), *(waves @ features).round(4).tolist()]
