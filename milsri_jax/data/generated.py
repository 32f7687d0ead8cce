"""A generated stand-in for TRECVID MED, whose videos are not public.

It has MED's shape: ragged videos, a few positives per event, negatives that all events share, and
non-negative, correlated features like VGG16's fc6. Only some shots of a positive video show the
event, and a few negative videos hold a look-alike. Accuracy on it says little about real video.
"""

import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.features import aligned_empty
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.packed import shot_labels_from_events

_LATENT = 256
_SCENES = 400
_CONCEPTS_PER_EVENT = 3
_LENGTH_SPREAD = 0.8


def med_like(
    seed: int = 0,
    *,
    world: int = 0,
    events: int = 20,
    positives: int = 100,
    negatives: int = 5000,
    dim: int = 4096,
    mean_shots: float = 20.0,
    strength: float = 1.0,
    normalize: bool = True,
) -> Dataset:
    """Generates videos. One `world` with two seeds gives a training set and its test set.

    As in MED, an event leaves out the other events' positives. `strength` scales how plainly a
    shot shows its event, and `normalize` gives every shot unit length.
    """
    fixed = np.random.default_rng([world, 0])
    spectrum = np.arange(1, _LATENT + 1) ** -0.35
    projection = fixed.standard_normal((_LATENT, dim)) * spectrum[:, None]
    projection = (projection / np.linalg.norm(spectrum)).astype(np.float32)
    scenes = fixed.standard_normal((_SCENES, _LATENT))
    concepts = strength * fixed.standard_normal((events, _CONCEPTS_PER_EVENT, _LATENT))

    rng = np.random.default_rng([world, 1, seed])
    event_of = rng.permutation(np.r_[np.repeat(np.arange(events), positives), [-1] * negatives])
    log_mean = np.log(mean_shots) - _LENGTH_SPREAD**2 / 2
    drawn = np.rint(rng.lognormal(log_mean, _LENGTH_SPREAD, len(event_of)))
    lengths = np.clip(drawn, 1, 40 * mean_shots).astype(np.int32)

    features = aligned_empty((int(lengths.sum()), dim))
    shown_event = np.full(len(features), -1)
    for event, stop, n in zip(event_of, np.cumsum(lengths), lengths, strict=True):
        latent = 0.6 * scenes[rng.choice(rng.integers(_SCENES, size=4), n)]
        latent += 0.4 * rng.standard_normal(_LATENT) + 0.6 * rng.standard_normal((n, _LATENT))
        if event >= 0:
            shown = rng.permutation(n)[: max(1, round(n * rng.uniform(0.1, 0.6)))]
            clarity = rng.uniform(0.1, 0.4, (len(shown), 1))
            which = rng.integers(_CONCEPTS_PER_EVENT, size=len(shown))
            latent[shown] += clarity * concepts[event, which]
            shown_event[stop - n + shown] = event
        elif rng.random() < 0.1:
            look_alike = concepts[rng.integers(events), rng.integers(_CONCEPTS_PER_EVENT)]
            latent[rng.integers(n)] += 0.25 * look_alike
        noise = 0.15 * rng.standard_normal((n, dim), np.float32)
        shots = 4 * np.maximum(latent.astype(np.float32) @ projection + noise - 0.5, 0)
        if normalize:
            shots /= np.maximum(np.linalg.norm(shots, axis=1, keepdims=True), 1e-12)
        features[stop - n : stop] = shots

    labels = event_of[:, None] == np.arange(events)
    return Dataset(
        Bags.from_packed(features, lengths),
        labels,
        ids=[f"generated_{seed}_{video:05d}" for video in range(len(lengths))],
        use=labels | (event_of[:, None] < 0),
        shot_labels=shot_labels_from_events(shown_event, events),
    )
