"""From a `Dataset` to a `Detector`: search, refit and calibration."""

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from milsri_jax.core import checks
from milsri_jax.core.bags import spread_if_large
from milsri_jax.core.checks import one_of
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.extraction_settings import is_histogram
from milsri_jax.methods import search as searching
from milsri_jax.methods.calibration import platt
from milsri_jax.methods.catalogue import METHODS
from milsri_jax.methods.folds import assign_folds, trainable
from milsri_jax.methods.search import Choice, Model
from milsri_jax.methods.settings import Settings, candidates
from milsri_jax.pipeline.detector import Detector
from milsri_jax.pipeline.event_detector import EventDetector
from milsri_jax.pipeline.inputs import Inputs
from milsri_jax.pipeline.journal import Journal
from milsri_jax.pipeline.progress import progress_bar

_SEARCH_TOL = 1e-2  # far below the noise of validation; the refit is solved to 1e-3
_EVENTS_AT_ONCE = 2  # they share passes over the features, and a kill loses them together


class _Learner(NamedTuple):
    held_out_scores: Callable[..., np.ndarray]  # (signs, folds, candidates, tick)
    refit: Callable[..., list[Model]]  # (signs, each event's settings)
    events_at_once: int


def train(
    data: Dataset,
    *,
    method: str | None = None,
    search: str = "default",
    settings_from: Detector | str | os.PathLike[str] | None = None,
    folds: int = 5,
    seed: int = 0,
    progress: bool = False,
    resume_folder: str | os.PathLike[str] | None = None,
    mesh: jax.sharding.Mesh | None = None,
    **settings: Any,
) -> Detector:
    """Chooses each event's settings by cross-validation, then fits them on all the videos.

    The threshold and the probabilities come from the held-out scores.

    Args:
      data: Labelled videos. If they have a split, only its training part is used.
      method: "milsri" by default, or that of `settings_from`. The baselines are "sil",
        "sparse_mil", "smil", "topk", "mi_svm", "witness_svm", "proportion_svm", "attention" and
        "lstm".
      search: "default"; "paper" for the paper's 64 pairs of lam and gamma on unscaled features; or
        "none" for the defaults of `Settings`.
      settings_from: A detector, or its folder, whose settings take the place of the search.
      folds: The number of validation folds. Groups stay together.
      seed: For the folds, the kernel maps and the networks.
      progress: Show a bar on stderr.
      resume_folder: Keeps each event's finished search, and a network's checkpoints, so that the
        same call goes on from there.
      mesh: The devices that divide the SVMs' lanes; all local ones by default.
      **settings: Fields of `Settings`, each a value or a list, in place of the search's own.
    """
    data = data.for_training()
    require_both_classes(data)
    checks.folds(folds)
    checks.non_negative("seed", seed)
    signs = data.signs
    options = _candidates(data, method, search, settings_from, settings)
    fold_of = assign_folds(signs, data.groups, folds, seed)
    merit, tol = (
        (searching.mean_fold_ap, searching.TOL)
        if search == "paper"
        else (searching.pooled_merit, _SEARCH_TOL)
    )

    joint = METHODS[options[0][0].method].network  # each event then depends on the others' labels
    journal = Journal(resume_folder, data, fold_of, search, seed, joint and signs.tobytes())
    learner = _networks(data, seed, journal) if joint else _svms(data, seed, tol, mesh)
    choices = [journal.get(labels, own) for labels, own in zip(signs, options, strict=True)]
    for event in np.flatnonzero(~trainable(signs, fold_of)).tolist():
        warnings.warn(
            f"Event {data.events[event]!r} has too few videos or groups of one class to validate "
            "on. Its settings are not tuned, and its probabilities are overconfident.",
            stacklevel=2,
        )
        unscored = np.full(len(fold_of), np.nan, np.float32)
        choices[event] = Choice(options[event][0], unscored, np.zeros((0, 3)))

    pending = [event for event, choice in enumerate(choices) if choice is None]
    lanes = sum(searching.lane_count(options[event]) for event in pending) * (fold_of.max() + 1)
    with progress_bar(int(lanes), "Searching", "fit", progress) as bar:
        for events in _batches(pending, options.__getitem__, learner.events_at_once):
            own = options[events[0]]
            found = learner.held_out_scores(signs[events], fold_of, own, bar.update)
            for event, scores in zip(events, found, strict=True):
                choice = searching.choose(own, scores, signs[event], fold_of, merit)
                choices[event] = choice
                journal.put(signs[event], own, choice)
    return _finish(data, learner, [choice for choice in choices if choice])


def require_both_classes(data: Dataset) -> None:
    if not data.events:
        raise ValueError("The data has no labels. Give them with --labels, or --label_column.")
    for event, signs in zip(data.events, data.signs, strict=True):
        if not (signs > 0).any() or not (signs < 0).any():
            raise ValueError(
                f"Event {event!r} has {(signs > 0).sum()} positive and {(signs < 0).sum()} "
                "negative videos, but both classes are needed."
            )


def _svms(data: Dataset, seed: int, tol: float, mesh: jax.sharding.Mesh | None) -> _Learner:
    bags = spread_if_large(data.bags, mesh)

    def held_out_scores(signs: Any, folds: Any, options: Any, tick: Any) -> np.ndarray:
        return searching.held_out_scores(bags, signs, folds, options, tol, seed, tick, mesh)

    refit = functools.partial(searching.refit, bags, seed=seed, mesh=mesh)
    count = jax.local_device_count() if mesh is None else mesh.size
    return _Learner(held_out_scores, refit, max(_EVENTS_AT_ONCE, count))


def _networks(data: Dataset, seed: int, journal: Journal) -> _Learner:
    from milsri_jax.nn import bag_search  # Flax is slow to import

    shared: Any = {"seed": seed, "folders": journal.place}
    return _Learner(
        functools.partial(bag_search.held_out_scores, data.bags, **shared),
        functools.partial(bag_search.refit, data.bags, **shared),
        len(data.events),
    )


def _candidates(
    data: Dataset, method: str | None, search: str, source: Any, given: dict[str, Any]
) -> list[list[Settings]]:
    """What to try for each event."""
    rows = len(data.bags.valid)
    if source is None:
        method = method or "milsri"
        one_of("method", method, [*METHODS])
        if is_histogram(data.extraction) and "kernel" in METHODS[method].settings:
            given = {"kernel": "intersection", "scaling": "norm"} | given
        return [candidates(search, method, rows, given)] * len(data.events)
    earlier = (source if isinstance(source, Detector) else Detector.load(source)).settings
    if len(earlier) == 1:
        earlier = dict.fromkeys(data.events, *earlier.values())
    if missing := [event for event in data.events if event not in earlier]:
        raise ValueError(
            f"The earlier model has no settings for {missing[0]!r}; it has {', '.join(earlier)}."
        )
    method = method or earlier[data.events[0]].method
    one_of("method", method, [*METHODS])
    if METHODS[method].network != METHODS[earlier[data.events[0]].method].network:
        raise ValueError("An SVM and a network cannot take each other's settings.")
    reused = [
        {
            name: value
            for name, value in earlier[e].in_use().items()
            if name in METHODS[method].settings
        }
        for e in data.events
    ]
    return [candidates("none", method, rows, own | given) for own in reused]


def _batches(
    events: list[int], options: Callable[[int], list[Settings]], size: int
) -> Iterator[list[int]]:
    while events:
        batch = [e for e in events[:size] if options(e) == options(events[0])]
        yield batch
        events = [event for event in events if event not in batch]


def _finish(data: Dataset, learner: _Learner, choices: list[Choice]) -> Detector:
    signs, method = data.signs, choices[0].settings.method
    models = learner.refit(signs, [choice.settings for choice in choices])
    by_event = {
        event: EventDetector(
            choice.settings, model, 1.0, 0.0, labels, choice.scores, choice.pair_merits
        )
        for event, choice, model, labels in zip(data.events, choices, models, signs, strict=True)
    }
    detector = Detector(by_event, method, training_ids=data.ids, **Inputs.of(data)._asdict())
    for column, (event, own) in enumerate(by_event.items()):
        used, scores = own.training_labels != 0, own.held_out_scores
        if np.isnan(scores).all():
            scores = detector.predict(data).scores[:, column]
        slope, threshold = platt(own.training_labels[used] > 0, scores[used])
        by_event[event] = own._replace(slope=slope, threshold=threshold)
    return detector
