"""From keyframes and sparse judgements to an `Indexer` of convolutional networks."""

import os

import numpy as np
from scipy import sparse

from milsri_jax.concepts import validation
from milsri_jax.concepts.indexer import Indexer
from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.extraction_settings import KEYFRAMES
from milsri_jax.data.judgements import SKIPPED, Judgements, signs_of
from milsri_jax.metrics.ranking import ap_of_split
from milsri_jax.pipeline.inputs import Inputs
from milsri_jax.pipeline.journal import Journal
from milsri_jax.pipeline.progress import progress_bar

_MEMBERS = {"both": ("plain", "duplicated"), "no": ("plain",), "yes": ("duplicated",)}


def train_network(
    data: Dataset,
    judgements: Judgements,
    *,
    backbone: str = "scratch",
    weights: str | os.PathLike[str] | None = None,
    duplicate: str = "both",
    epochs: int = 10,
    learning_rate: float = 1e-3,
    unjudged_negative: bool = False,
    holdout: float = 0.2,
    seed: int = 0,
    progress: bool = False,
    resume_folder: str | os.PathLike[str] | None = None,
) -> Indexer:
    """Trains one softmax over all concepts and NULL, which is a shot without a positive concept.

    Args:
      data: Shots that were extracted with `feature="keyframes"`. Of a split, its training part.
      judgements: Their labels.
      backbone: "scratch", or "dinov2" or "vgg16" to fine-tune.
      weights: A folder with that backbone's `model.safetensors`, in place of the download.
      duplicate: Whether rare classes' examples are repeated: "yes", "no", or "both" for the mean of
        two networks.
      epochs: Passes over the examples.
      learning_rate: Adam's peak. A pretrained backbone learns at a hundredth of it.
      unjudged_negative: Whether a shot without any judgement is NULL, or is left out.
      holdout: The share of the videos, or of their groups, that set the probabilities.
      seed: For the held-out videos, the initial weights and the order.
      progress: Show a bar on stderr.
      resume_folder: Keeps Orbax checkpoints, so that the same call goes on from the last.
    """
    from flax.traverse_util import flatten_dict  # Flax is slow to import

    from milsri_jax.nn import keyframe_network, keyframe_training, pretrained

    one_of("backbone", backbone, keyframe_network.BACKBONES)
    one_of("duplicate", duplicate, [*_MEMBERS])
    epochs = checks.one_count("epochs", epochs)
    checks.positive("learning_rate", learning_rate)
    if not data.extraction or data.extraction["feature"] != KEYFRAMES:
        raise ValueError(f"A network trains on pixels. Extract with --feature {KEYFRAMES}.")
    if weights is not None and backbone == "scratch":
        raise ValueError("weights are for a pretrained backbone.")
    shape = data.extraction["keyframes"], *data.extraction["size"], 3
    table, allowed = validation.checked_table(data, judgements, unjudged_negative)
    held_out = validation.split(data, holdout, seed)[1][np.asarray(data.bags.bag_of_row)]
    held_out = _sparing_rare_concepts(table, held_out)
    shots, classes = shot_classes(table, unjudged_negative)
    kept, keyframes = (
        np.flatnonzero((allowed & ~held_out)[shots]).repeat(shape[0]),
        np.arange(shape[0]),
    )
    plain = keyframe_training.Examples(shots[kept], np.resize(keyframes, len(kept)), classes[kept])
    examples = {n: plain if n == "plain" else plain.duplicated() for n in _MEMBERS[duplicate]}
    if len(examples) == 2 and len(examples["duplicated"].shots) == len(kept):
        del examples["duplicated"]  # the classes are level, so it would be the same network

    start = None if backbone == "scratch" else pretrained.load_pretrained(backbone, weights)
    options = {"method": "dcnn", "backbone": backbone, "duplicate": duplicate, "epochs": epochs}
    job = backbone, start and start.fingerprint, epochs, learning_rate, seed, table.shape
    journal = Journal(resume_folder, data, np.array(plain), *job)
    module = keyframe_network.KeyframeNetwork(backbone, table.shape[1] + 1)
    pixels, arrays = np.asarray(data.bags.features).reshape(-1, *shape), {"shape": np.array(shape)}
    steps = sum(keyframe_training.steps_of(own, epochs) for own in examples.values())
    with progress_bar(steps, "Training", "step", progress) as bar:
        for name, own in examples.items():
            body = start and start.variables["params"]
            how = epochs, learning_rate, seed, journal.place(name), bar.update
            params = keyframe_training.train_keyframes(module, body, pixels, own, *how)
            arrays |= flatten_dict({name: params}, sep=".")

    committee, count = keyframe_network.Committee(backbone, arrays), table.shape[1]
    rows = np.flatnonzero(held_out)
    scores, lines = committee(data.bags.features, rows), []
    for concept in range(count):
        signs = signs_of(table, concept, unjudged_negative)[rows]
        positive, negative = scores[signs > 0, concept], scores[signs < 0, concept]
        line = 1.0, 0.0, np.nan  # with nothing to check it on, the network's own probability
        if len(positive) and len(negative):
            rng = np.random.default_rng([seed, concept])
            line = *validation.calibrate(positive, negative, rng), ap_of_split(positive, negative)
        lines.append(line)
    slope, threshold, ap = np.array(lines).T
    zeros, identity = np.zeros(count, np.float32), np.eye(count, dtype=np.float32)
    return Indexer(
        concepts=judgements.concepts,
        feature_map=committee,
        centre=zeros,
        w=identity,
        b=zeros,
        stages=np.ones(count, int),
        slope=slope,
        threshold=threshold,
        validation_ap=ap,
        settings=options,
        inputs=Inputs.of(data),
    )


def shot_classes(table: sparse.csc_array, unjudged_negative: bool) -> tuple[np.ndarray, np.ndarray]:
    """A shot and a class for each positive judgement, and NULL for each shot with no positive."""
    shots, classes = (table == 1).nonzero()
    null = (table == -1).sum(1) > 0
    if unjudged_negative:
        null |= (table == SKIPPED).sum(1) < table.shape[1]
    null[shots] = False
    return np.r_[shots, np.flatnonzero(null)], np.r_[classes, np.full(null.sum(), table.shape[1])]


def _sparing_rare_concepts(table: sparse.csc_array, held_out: np.ndarray) -> np.ndarray:
    """Gives back the positives of a concept that would otherwise have none to learn from."""
    positive = (table == 1).astype(np.int32)
    starved = ~held_out @ positive == 0
    return held_out & (positive @ starved == 0)
