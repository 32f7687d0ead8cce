"""Settles how videos become features, from a caller's options and a model's own settings."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from milsri_jax import extras
from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.data import encoder_file, track_files
from milsri_jax.data.extraction_settings import (
    DESCRIPTORS,
    KEYFRAMES,
    SIFTS,
    Extraction,
    require_same,
)
from milsri_jax.data.feature_store import FORMAT
from milsri_jax.nn import backbones
from milsri_jax.nn.backbones import Backbone
from milsri_jax.pipeline.inputs import Inputs
from milsri_jax.video import descriptors
from milsri_jax.video.extraction import POOLINGS, pool
from milsri_jax.video.shots import ShotSettings

FEATURES = (*backbones.BACKBONES, *DESCRIPTORS, KEYFRAMES)

_SHOT_SETTINGS = tuple(field.name for field in dataclasses.fields(ShotSettings))
_STATED = (*_SHOT_SETTINGS, "pooling", "words", "gaussians")
_ONLY_FOR = {
    "weights": backbones.BACKBONES,
    "size": (KEYFRAMES,),
    "words": SIFTS,
    "gaussians": ("idt",),
    "encoders": DESCRIPTORS,
    "tracks": ("idt",),
    "track_layout": ("idt",),
}
VIDEO_OPTIONS = ("feature", "scene_lists", *_STATED, *_ONLY_FOR)
_KEYFRAME_SIZE = (112, 112)
_MOST_WORDS = 2**16


class Recipe(NamedTuple):
    feature: Any  # a `Feature`, or None while its encoder is yet to be fitted
    shots: ShotSettings
    pooling: str
    scene_lists: Path | None
    extraction: Extraction  # all that decides the features, as JSON values
    tracks: tuple[Path, str] | None = None  # their folder and layout
    encoder: encoder_file.Arrays | None = None

    def with_encoder(self, encoder: encoder_file.Arrays) -> "Recipe":
        return self._replace(
            feature=descriptors.encoding(
                self.extraction["feature"], encoder, POOLINGS[self.pooling]
            ),
            extraction=self.extraction | {"encoder": encoder_file.fingerprint(encoder)},
            encoder=encoder,
        )


def settle(model: Inputs | None, options: list[dict[str, Any]]) -> list[Recipe]:
    """Takes the options of `extract`, for each feature. Several share those that apply to some."""
    if unknown := options[0].keys() - set(VIDEO_OPTIONS):
        raise ValueError(f"There is no option {min(unknown)!r} for videos.")
    if model and model.extraction is None:
        raise ValueError(
            "The model was not trained on videos, so it does not say how to extract their "
            "features. Give it features like those it was trained on."
        )
    if len(options) > 1:
        for name, features in _ONLY_FOR.items():
            if any(own["feature"] in features for own in options):
                options = [o if o["feature"] in features else o | {name: None} for o in options]
    return [_settle(model, **{k: v for k, v in own.items() if v is not None}) for own in options]


def _settle(
    model: Inputs | None,
    feature: str | Backbone | Callable[[np.ndarray], Any] | None = None,
    scene_lists: str | os.PathLike[str] | None = None,
    **given: Any,
) -> Recipe:
    """What the options leave open is the model's, or the default."""
    own = (model and model.extraction) or {}
    stated = _stated({"feature": feature, "scene_lists": scene_lists} | given)
    if own:  # before any download
        require_same(own | stated, own, "The model", "Leave that option out, to use the model's.")
    chosen: dict[str, Any] = {"feature": backbones.DEFAULT, "pooling": "mean"} | own | stated
    shots = ShotSettings(**{name: chosen[name] for name in _SHOT_SETTINGS if name in chosen})
    if chosen["pooling"] not in POOLINGS:
        raise ValueError(f"pooling must be {' or '.join(POOLINGS)}, but is {chosen['pooling']!r}.")
    if scene_lists is not None and shots.shots != "csv":
        raise ValueError(f"scene_lists are for shots='csv', not {shots.shots!r}.")
    if feature is None and chosen["feature"] not in FEATURES:
        raise ValueError(
            f"The model's features come from the function {chosen['feature']!r}. Pass it as "
            "`feature` to ms.extract, and use the store that this writes."
        )
    feature = feature or chosen["feature"]
    if isinstance(feature, str):
        one_of("feature", feature, FEATURES)
    is_function = not isinstance(feature, str | Backbone)
    for name in given.keys() & _ONLY_FOR.keys():
        if feature not in _ONLY_FOR[name] and not (name == "size" and is_function):
            also = "a plain function or " if name == "size" else ""
            raise ValueError(
                f"{name} applies only to {also}{', '.join(_ONLY_FOR[name])}, given by name."
            )

    folder = None if scene_lists is None else Path(scene_lists).resolve(strict=True)
    common = dataclasses.asdict(shots) | {"pooling": chosen["pooling"]}
    recipe = Recipe(None, shots, chosen["pooling"], folder, common)
    size = given.get("size") or own.get("size")
    if feature in DESCRIPTORS:
        recipe = _descriptors(recipe, chosen, given, model and model.encoder)
    elif feature == KEYFRAMES:
        recipe = _keyframes(recipe, size or _KEYFRAME_SIZE)
    else:
        recipe = _network(recipe, feature, given.get("weights"), size or backbones.SIZE)
    if own:
        advice = "Give it the `weights`, `tracks` or `feature` it had."
        require_same(recipe.extraction, own, "The model", advice)
    return recipe._replace(extraction=own or recipe.extraction)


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


def _network(recipe: Recipe, feature: Any, weights: Any, size: Any) -> Recipe:
    backbone = feature
    if isinstance(feature, str):
        backbone = backbones.load_backbone(feature, weights)
    elif not isinstance(feature, Backbone):
        name = f"{getattr(feature, '__name__', type(feature).__name__)}()"
        backbone = backbones.custom_backbone(feature, name, size)
    made = {"feature": backbone.name, "fingerprint": backbone.fingerprint, "size": [*backbone.size]}
    probe = {} if backbone.name in backbones.BACKBONES else {"probe": _probe(backbone)}
    return recipe._replace(feature=backbone, extraction=made | recipe.extraction | probe)


def _keyframes(recipe: Recipe, size: Any) -> Recipe:
    size = backbones.checked_size(size)
    return recipe._replace(
        feature=lambda clip: clip.frames.keyframes(size).ravel(),
        extraction={"feature": KEYFRAMES, "size": list(size)} | recipe.extraction,
    )


def _descriptors(
    recipe: Recipe, chosen: Extraction, given: dict[str, Any], encoder: encoder_file.Arrays | None
) -> Recipe:
    name, made = chosen["feature"], dict[str, Any]()
    if "tracks" in given:
        layout = given.get("track_layout", "text")
        one_of("track_layout", layout, track_files.LAYOUTS)
        recipe = recipe._replace(tracks=(Path(given["tracks"]).resolve(strict=True), layout))
        made["tracks"] = "files"
    else:
        extras.require("cv2")  # its absence is one error, not a fault of every video
    if "encoders" in given:
        earlier = Path(given["encoders"])
        earlier = earlier / name if (earlier / name).is_dir() else earlier
        made_with = FORMAT.manifest(earlier)["extraction"]
        wanted = made_with | {"feature": name, "tracks": made.get("tracks")}
        require_same(wanted, made_with, f"The store {earlier}", "Name another as `encoders`.")
        encoder = encoder_file.read(earlier, made_with["encoder"])
    setting, usual = descriptors.size_setting(name)
    count = descriptors.size_of(encoder) if encoder else usual
    if chosen.get(setting, count) != count and encoder:
        raise ValueError(f"The encoder has {count} {setting}. Leave that option out.")
    made[setting] = checks.one_count(setting, chosen.get(setting, count))
    if made[setting] > _MOST_WORDS:
        raise ValueError(f"{setting} is {made[setting]:,}, and the limit is {_MOST_WORDS:,}.")
    recipe = recipe._replace(extraction={"feature": name} | made | recipe.extraction)
    return recipe.with_encoder(encoder) if encoder else recipe


def _probe(backbone: Backbone) -> list[float]:
    """What a function makes of a fixed picture. Its name would not show that it was edited.

    Stores and models keep these numbers, so this must never change.
    """
    y, x, colour = np.indices((*backbone.size, 3))
    picture = ((y + 3) * (x + 5) * (colour + 7) // 8 % 256 // (colour + 1)).astype(np.uint8)
    features = pool(backbone(picture[None]), "mean")
    waves = np.cos(np.outer(np.arange(1, 9), np.arange(len(features))))
    return [len(features), *(waves @ features).round(4).tolist()]
