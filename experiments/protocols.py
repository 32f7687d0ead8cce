"""The paper's training protocols, on a user's features or on generated ones."""

from typing import Any

import numpy as np
from absl import app, flags

import milsri_jax as ms
from experiments.records import SEED
from milsri_jax.methods.catalogue import METHODS
from milsri_jax.methods.settings import candidates
from milsri_jax.metrics.ranking import average_precision

TRAIN = flags.DEFINE_list("train", [], "Features as `milsri train` reads them; for fusion, two.")
_TEST = flags.DEFINE_list("test", [], "The test videos' features, likewise.")
_TRAIN_LABELS = flags.DEFINE_string("train_labels", None, "A table, if the features hold none.")
_TEST_LABELS = flags.DEFINE_string("test_labels", None, "The same for the test videos.")
_SEARCH = flags.DEFINE_string("search", "paper", "As in `milsri train`.")
_FOLDS = flags.DEFINE_integer("folds", 5, "Folds of the search.")
_HIDDEN = flags.DEFINE_integer("hidden", None, "In place of the networks' own width.")
_GENERATED = [
    flags.DEFINE_integer("events", 5, "Generated data: events."),
    flags.DEFINE_integer("positives", 100, "Generated data: videos of each event."),
    flags.DEFINE_integer("negatives", 1000, "Generated data: background videos."),
    flags.DEFINE_integer("dim", 512, "Generated data: features."),
    flags.DEFINE_float("strength", 1.5, "Generated data: how plainly a shot shows its event."),
]

PROTOCOLS = ["100Ex", "10Ex", "CCV"]


def source() -> str:
    return "given" if TRAIN.value else "generated"


def train_and_test(features: int = 1) -> list[tuple[ms.Dataset, ms.Dataset]]:
    """A pair for each kind of feature. Generated kinds are different columns of the same shots."""
    if not TRAIN.value and not _TEST.value:
        sizes: Any = {flag.name: flag.value for flag in _GENERATED}
        pair = [ms.med_like(part, world=SEED.value, mean_shots=10, **sizes) for part in (0, 1)]
        return [tuple(_part(data, i, features) for data in pair) for i in range(features)]
    if not len(TRAIN.value) == len(_TEST.value) == features:
        raise app.UsageError(f"--train and --test each need {features} path(s).")
    pairs = []
    for train_path, test_path in zip(TRAIN.value, _TEST.value, strict=True):
        train = ms.load(train_path, _TRAIN_LABELS.value)
        pairs.append((train, ms.load(test_path, _TEST_LABELS.value).with_events(train.events)))
    return pairs


def _part(data: ms.Dataset, index: int, parts: int) -> ms.Dataset:
    columns = np.asarray(data.bags.features)[:, index::parts] * parts**0.5
    return data.replace(bags=ms.Bags.from_packed(columns, data.bags.lengths), use=None)


def under(protocol: str, data: ms.Dataset) -> ms.Dataset:
    """CCV trains each class against all other videos. MED's NEx trains up to N of an event's
    videos against the background: the videos that show no event."""
    if protocol == "CCV":
        return data
    background = ~data.labels.any(1)
    if not background.any():
        raise app.UsageError(f"{protocol} needs videos that show no event. Use the CCV protocol.")
    use, rng = background[:, None] & data.use, np.random.default_rng(SEED.value)
    by_id = np.argsort(data.ids)  # so that every kind of feature gets the same examples
    for event in np.argsort(data.events):
        positives = by_id[data.signs[event, by_id] > 0]
        use[rng.permutation(positives)[: int(protocol.removesuffix("Ex"))], event] = True
    return data.replace(use=use)


def train(data: ms.Dataset, method: str, **settings: Any) -> ms.Detector:
    if METHODS[method].network and _HIDDEN.value:
        settings["hidden"] = _HIDDEN.value
    nothing_to_choose = len(candidates(_SEARCH.value, method, 0, settings)) == 1
    folds = 2 if nothing_to_choose else _FOLDS.value  # they then set only the probabilities
    options = {"search": _SEARCH.value, "folds": folds, "seed": SEED.value, "progress": True}
    return ms.train(data, method=method, **options, **settings)


def event_aps(found: ms.Predictions) -> np.ndarray:
    """In %, each over all the test videos that have a label for the event."""
    columns = zip(found.data.labels.T, found.scores.T, found.data.use.T, strict=True)
    return 100 * np.array([average_precision(y[use], s[use]) for y, s, use in columns])
