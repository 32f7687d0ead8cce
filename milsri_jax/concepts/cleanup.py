"""Corrections to concept scores: related concepts lend evidence, and blank frames sink."""

import io
from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from milsri_jax import extras
from milsri_jax.concepts.scores import (
    Destination,
    columns,
    concepts_of,
    require_same_shots,
    tabulate,
)
from milsri_jax.core import checks
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.judgements import Judgements, shot_ids, shots_in

_RELATIVES = 5
_FLAT_SPREAD = 8  # grey levels
_FLAT_SHARE = 0.95  # of the pixels in one of 16 bins


def propagate(
    scores: Dataset,
    judgements: Judgements | None = None,
    implies: Iterable[tuple[str, str]] = (),
    *,
    strength: float = 0.2,
    out: Destination = None,
) -> Dataset:
    """Mixes each concept's probability with those of its relatives, then applies the rules.

    Args:
      scores: Log odds.
      judgements: The training labels. A concept's relatives are the five whose positives correlate
        most with its own. Those of shots that a split holds out are passed over.
      implies: Pairs (c, d) such that a shot of c is a shot of d, which then scores at least as c.
      strength: The relatives' share.
      out: A folder for the result, in place of memory.
    """
    checks.fraction("strength", strength)
    concepts = concepts_of(scores)
    related = np.zeros((len(concepts),) * 2) if judgements is None else _related(scores, judgements)
    mixing = strength * related + np.diag(1 - strength * related.any(1))
    causes = _causes(concepts, list(implies))

    def block(part: slice) -> np.ndarray:
        sources = np.flatnonzero(causes[part].any(0))
        needed = np.flatnonzero(mixing[sources].any(0))
        odds = dict(zip(needed, columns(scores, [concepts[c] for c in needed]), strict=True))
        mixed = {c: _mix(mixing[c], odds) for c in sources}
        return np.array(
            [np.max([mixed[c] for c in np.flatnonzero(own)], 0) for own in causes[part]]
        ).T

    return tabulate(scores, concepts, block, out, (mixing, causes), [scores], 1 + _RELATIVES)


def _mix(shares: np.ndarray, odds: dict[int, np.ndarray]) -> np.ndarray:
    """A mean of probabilities, taken in logarithms so that the surest shots keep their order."""
    own = np.flatnonzero(shares).tolist()
    values = np.array([odds[c] for c in own])
    yes, no = (logsumexp(-np.logaddexp(0, v), 0, shares[own, None]) for v in (-values, values))
    return (yes - no).astype(values.dtype)


def _related(scores: Dataset, judgements: Judgements) -> np.ndarray:
    """[C, C]: each row's largest positive correlations over the judged shots, summing to 1."""
    concepts = concepts_of(scores)
    known = [c for c, concept in enumerate(concepts) if concept in judgements.concepts]
    shown = (judgements.table == 1)[:, [judgements.concepts.index(concepts[c]) for c in known]]
    if scores.split is not None:
        shown = shown[~judgements.shots.isin(shot_ids(scores)[~shots_in(scores, "train")])]
    joint = (shown.T.astype(float) @ shown).toarray() / max(shown.shape[0], 1)
    rate = joint.diagonal()
    spread = np.sqrt(np.outer(rate * (1 - rate), rate * (1 - rate)))
    related = np.zeros((len(concepts),) * 2)
    related[np.ix_(known, known)] = (joint - np.outer(rate, rate)) / np.where(
        spread > 0, spread, np.inf
    )
    np.fill_diagonal(related, 0)
    related *= (related > 0) & (np.argsort(np.argsort(-related, 1, kind="stable"), 1) < _RELATIVES)
    return related / np.maximum(related.sum(1, keepdims=True), np.finfo(float).tiny)


def _causes(concepts: tuple[str, ...], implies: list[tuple[str, str]]) -> np.ndarray:
    """[C, C] bool: whether the column's concept is, or through any chain implies, the row's."""
    graph = np.zeros((len(concepts),) * 2)
    for pair in implies:
        if unknown := set(pair) - set(concepts):
            raise ValueError(f"A rule names {min(unknown)!r}, which has no scores.")
        graph[concepts.index(pair[1]), concepts.index(pair[0])] = 1
    return np.isfinite(sparse.csgraph.shortest_path(sparse.csr_array(graph), unweighted=True))


def is_junk(grey: np.ndarray) -> bool:
    """Whether a frame's levels, 0 to 255, are nearly all alike."""
    fullest = np.bincount(np.ravel(grey) // 16).max()
    return bool(np.std(grey) < _FLAT_SPREAD or fullest >= _FLAT_SHARE * grey.size)


def demote_junk(scores: Dataset, videos: Dataset, *, out: Destination = None) -> Dataset:
    """Moves shots whose thumbnail in `videos` is junk below all others, in their own order."""
    require_same_shots([scores, videos])
    if videos.thumbnails is None:
        raise ValueError("Finding junk frames needs videos, or features extracted from them.")
    image, concepts = extras.require("PIL.Image"), concepts_of(scores)
    frames = (image.open(io.BytesIO(jpeg)).convert("L") for jpeg in videos.thumbnails)
    junk = np.array([is_junk(np.asarray(frame)) for frame in frames])

    def block(part: slice) -> np.ndarray:
        values = columns(scores, concepts[part])
        if junk.any() and not junk.all():
            lead = values[:, junk].max(1) - values[:, ~junk].min(1)
            values[:, junk] -= np.maximum(lead + 1, 0)[:, None]
        return values.T

    return tabulate(scores, concepts, block, out, [junk], [scores])
