"""Many fits at once, and scoring for many events."""

import functools
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np

import milsri_jax as ms
from experiments.records import Row
from experiments.speed.measure import in_fresh_process, timed, typical
from experiments.speed.workload import Workload, peer_loop
from milsri_jax.methods.folds import assign_folds

_DECADES = 10.0 ** np.arange(-5, 3)
_PAIRS = ms.grid(lam=_DECADES, gamma=_DECADES)
_EVENTS = 20
_FOLDS = 5


def grid(work: Workload) -> list[Row]:
    """The paper's 64 pairs for one event. Our time includes compilation, but for `again`."""
    (ours, again, fits), peak = in_fresh_process(_sweep, work.saved(work.one_event))
    loop = peer_loop(work.fastest_peer, work.one_event)
    theirs, models = timed(lambda: [loop.fit(**pair) for pair in _PAIRS])
    runs = [
        ("milsri_jax", ours, fits.solves, zip(fits.w, fits.b, strict=True), peak),
        (f"loop around {work.fastest_peer}", theirs, loop.solves, models, None),
    ]
    return [
        {
            "grid": name,
            "seconds": seconds,
            "solves": solves,
            "mean test AP": work.test_ap(models).mean(),
            "ratio": seconds / ours,
            "ratio per solve": seconds / solves / (ours / fits.solves),
            "peak GB": peak,
        }
        for name, seconds, solves, models, peak in runs
    ] + [{"grid": "milsri_jax again, compiled", "seconds": again, "ratio": again / ours}]


def _sweep(path: Path) -> tuple[float, float, ms.Sweep]:
    data = ms.load(path)
    job = functools.partial(ms.sweep, data.bags, data.labels[:, 0], _PAIRS)
    first, fits = timed(job)
    return first, typical(job, 3)[0], fits


def paper(work: Workload) -> list[Row]:
    """20 events, 64 pairs, 5 folds and the refit. The peer runs one event and fold, and one fit."""
    data = work.videos(events=_EVENTS)
    ours, peak = in_fresh_process(_train, work.saved(data))
    used = data.use[:, 0]
    training = used & (assign_folds(data.signs, data.groups, _FOLDS, 0) != 0)
    loop = peer_loop(work.fastest_peer, data, training)
    one_fold, _ = timed(lambda: [loop.fit(**pair) for pair in _PAIRS])
    refit, _ = timed(peer_loop(work.fastest_peer, data, used).fit)
    theirs = _EVENTS * (_FOLDS * one_fold + refit)
    memory = {"peak GB": peak, "features GB": data.bags.features.nbytes / 1e9}
    name = f"loop around {work.fastest_peer}, extrapolated"
    return [
        {"job": "milsri_jax", "seconds": ours, "ratio": 1} | memory,
        {"job": name, "seconds": theirs, "ratio": theirs / ours},
    ]


def _train(path: Path) -> float:
    data = ms.load(path)
    return timed(lambda: ms.train(data, search="paper", folds=_FOLDS))[0]


def score(work: Workload) -> list[Row]:
    """23,000 videos for 20 events, against the faster of two bare matrix products."""
    detector = ms.train(work.videos(events=_EVENTS, positives=10, negatives=200), search="none")
    data = work.videos(test=True, events=_EVENTS, negatives=21_000)
    x, w = data.bags.features, np.array([own.model.w for own in detector.by_event.values()])
    models, product = SimpleNamespace(w=w, b=w[:, 0]), jax.jit(lambda x, w: x @ w.T)
    jobs = {
        "JAX product": lambda: product(x, w),
        "NumPy product": lambda: np.asarray(x) @ w.T,
        "bag_scores": lambda: ms.bag_scores(models, data.bags),
        "Detector.predict": lambda: detector.predict(data).scores,
    }
    times = {name: typical(job, 9)[0] for name, job in jobs.items()}
    bare = min(times["JAX product"], times["NumPy product"])
    return [{"call": name, "seconds": s, "share of speed": bare / s} for name, s in times.items()]
