"""Concept indexing: very many shots, and very wide ones."""

import dataclasses
from pathlib import Path

import numpy as np
from absl import flags

import milsri_jax as ms
from experiments.records import Row
from experiments.speed import peers
from experiments.speed.measure import in_fresh_process, timed, typical
from experiments.speed.workload import Workload
from milsri_jax.concepts import Indexer, Judgements, train
from milsri_jax.data.packed import arrays_of
from milsri_jax.methods.self_paced import SHARES
from milsri_jax.metrics.ranking import ap_of_split

_SHOTS = flags.DEFINE_list("shots", ["100000", "1000000"], "For the `concepts` job.")

_PEER_CONCEPTS = 3
_SHOTS_A_VIDEO = 20
_WRONG = 0.1


def generated(
    seed: int, part: int, shots: int, dim: int, count: int
) -> tuple[ms.Dataset, np.ndarray, np.ndarray]:
    """Each shot shows one concept, more or less plainly. Also that concept, and its noisy label."""
    fixed, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, part])
    directions = fixed.standard_normal((count, dim), np.float32) / np.float32(dim**0.5)
    scenes = fixed.standard_normal((100, dim), np.float32) / 2
    shots -= shots % _SHOTS_A_VIDEO
    shown, x = rng.integers(count, size=shots), ms.aligned_empty((shots, dim))
    for start in range(0, shots, _SHOTS_A_VIDEO):
        video = slice(start, start + _SHOTS_A_VIDEO)
        rng.standard_normal(dtype=np.float32, out=x[video])
        clarity = rng.uniform(3, 8, (_SHOTS_A_VIDEO, 1)).astype(np.float32)
        x[video] += scenes[rng.integers(100)] + clarity * directions[shown[video]]
    labelled = np.where(rng.random(shots) < _WRONG, rng.integers(count, size=shots), shown)
    return (
        ms.Dataset(ms.Bags.from_packed(x, [_SHOTS_A_VIDEO] * (shots // _SHOTS_A_VIDEO))),
        shown,
        labelled,
    )


def concepts(work: Workload) -> list[Row]:
    """1,000 self-paced concepts. The peer runs the same schedule for three of them."""
    count, dim, rows = work.scaled(1000), work.scaled(1024), []
    test, truth, _ = generated(work.seed, 1, work.scaled(200_000), dim, count)
    peer = peers.installed()[0]
    for shots in (work.scaled(int(size)) for size in _SHOTS.value):
        data, _, labelled = generated(work.seed, 0, shots, dim, count)
        np.savez(work.folder / "shots.npz", **arrays_of(data))
        ((ours, indexer), peak) = in_fresh_process(_train, work.folder / "shots.npz", labelled)
        aps = _aps(np.asarray(indexer.predict(test).bags.features), truth)
        schedule = _PeerSchedule(peer, np.asarray(data.bags.features))
        theirs, models = timed(
            lambda own=schedule, y=labelled: [own.run(y == c) for c in range(_PEER_CONCEPTS)]
        )
        theirs *= count / _PEER_CONCEPTS
        peer_aps = _aps(np.asarray(test.bags.features) @ np.array(models).T, truth)
        rows.append(
            {"shots": shots, "seconds": ours, "peak GB": peak, "mAP": aps.mean()}
            | {f"{peer} seconds, extrapolated": theirs, "ratio": theirs / ours}
            | {"mAP on the peer's": aps[:_PEER_CONCEPTS].mean(), "peer mAP": peer_aps.mean()}
        )
    return rows


def wide(work: Workload) -> list[Row]:
    """20 concepts on 10,000 Fisher-sized shots, and scoring for 500."""
    data, _, labelled = generated(work.seed, 0, work.scaled(10_000), work.scaled(109_056), 20)
    training, indexer = timed(
        lambda: train(data, _judgements(data, labelled), unjudged_negative=True)
    )
    repeated = {
        n: np.repeat(getattr(indexer, n), 25, 0) for n in ("w", "b", "stages", "slope", "threshold")
    }
    many = dataclasses.replace(indexer, concepts=tuple(map(str, range(500))), **repeated)
    scoring, _ = typical(lambda: many.predict(data).bags.features, 1)
    return [{"training s": training, "scoring ms a shot": 1000 * scoring / len(labelled)}]


def _judgements(data: ms.Dataset, labelled: np.ndarray) -> Judgements:
    return Judgements.from_rows(ms.concepts.shot_ids(data), np.char.mod("%04d", labelled), 1)


def _train(path: Path, labelled: np.ndarray) -> tuple[float, Indexer]:
    data = ms.load(path)
    judgements = _judgements(data, labelled)
    return timed(lambda: train(data, judgements, unjudged_negative=True, progress=True))


def _aps(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.array(
        [ap_of_split(own[truth == c], own[truth != c]) for c, own in enumerate(scores.T)]
    )


class _PeerSchedule:
    """The binary scheme on scaled features, with the last fifth of the videos for validation."""

    def __init__(self, peer: str, x: np.ndarray) -> None:
        self._peer, self._cut = peer, len(x) * 4 // 5
        self._x = x - x[:20_000].mean(0)
        self._x /= np.sqrt(np.sum(self._x[:20_000].var(0)))
        self._buffer = np.ones_like(self._x[: self._cut])

    def run(self, positive: np.ndarray) -> np.ndarray:
        y, held_out = np.where(positive, 1, -1).astype("f4")[: self._cut], positive[self._cut :]
        w, b = peers.solve(self._peer, self._x[: self._cut], y)
        scores, stages = self._x @ w + b, []
        for share in SHARES:
            losses, kept = np.maximum(1 - y * scores[: self._cut], 0), np.ones(len(y), bool)
            for sign in (1, -1):
                own = np.flatnonzero((y == sign) & (losses > 0.1))
                kept[own[np.argsort(losses[own])][int(np.ceil(share * len(own))) :]] = False
            x = np.take(self._x, np.flatnonzero(kept), 0, self._buffer[: kept.sum()], mode="clip")
            w, b = peers.solve(self._peer, x, y[kept])
            scores = self._x @ w + b
            stages.append(
                (ap_of_split(scores[self._cut :][held_out], scores[self._cut :][~held_out]), w)
            )
        return max(stages, key=lambda stage: stage[0])[1]
