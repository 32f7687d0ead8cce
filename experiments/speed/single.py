"""One solve, and one fit."""

import functools
import warnings
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

import milsri_jax as ms
from experiments.public_sets import CLASSIC, load_set
from experiments.records import Row
from experiments.speed import peers
from experiments.speed.measure import in_fresh_process, timed, typical
from experiments.speed.workload import Workload, peer_loop, rows_of, time_peers


def solve(work: Workload) -> list[Row]:
    return _solves(work.one_event, work.peer_solves)


def solve_raw(work: Workload) -> list[Row]:
    data = work.videos(normalize=False)
    return _solves(data, time_peers(data))


def _solves(data: ms.Dataset, theirs: dict[str, tuple[float, peers.Model]]) -> list[Row]:
    """If no peer comes within 1% of the optimum, ours is also timed to the best peer's value."""
    x, y = rows_of(data)

    def row(name: str, seconds: float, model: peers.Model) -> Row:
        return {"solver": name, "seconds": seconds, "objective": peers.objective(x, y, *model)}

    def ours(tol: float) -> Row:
        job = functools.partial(ms.solve_svm, data.bags.features, y, tol=tol)
        seconds, svm = timed(job)
        if seconds < 10:
            seconds, svm = typical(job)
        return row(f"milsri_jax, tol {tol:g}", seconds, (svm.w, svm.b))

    ms.solve_svm(data.bags.features, y, tol=1)  # compiles
    others = [row(name, *result) for name, result in theirs.items()]
    best_peer = min(other["objective"] for other in others)
    own = [ours(1e-3)]
    if best_peer > 1.01 * own[0]["objective"]:  # this tolerance certifies an objective no worse
        own.insert(0, ours(min(1, best_peer / own[0]["objective"] - 1)))
    return [r | {"ratio": r["seconds"] / own[0]["seconds"]} for r in own + others]


def fit(work: Workload) -> list[Row]:
    data = work.one_event
    ours, result = typical(lambda: ms.fit(data.bags, data.labels[:, 0]))
    runs = [("milsri_jax", ours, int(result.rounds), (result.w, result.b))]
    for peer in dict.fromkeys([work.fastest_peer, "LinearSVC"]):
        loop = peer_loop(peer, data)
        seconds, model = timed(loop.fit)
        runs.append((f"loop around {peer}", seconds, loop.solves, model))
    precisions = work.test_ap(model for *_, model in runs)
    return [
        {"fit": name, "seconds": seconds, "solves": solves, "test AP": ap, "ratio": seconds / ours}
        for (name, seconds, solves, _), ap in zip(runs, precisions, strict=True)
    ]


def first_call(work: Workload) -> list[Row]:
    path, size = work.saved(work.one_event), work.one_event.bags.features.nbytes / 1e9
    rows = []
    for function in ("solve_svm", "fit"):
        (first, later), peak = in_fresh_process(_first_and_later, path, function)
        times = {"first call": first, "later calls": later, "compilation": first - later}
        rows.append({"function": function} | times | {"peak GB": peak, "features GB": size})
    return rows


def _first_and_later(path: Path, function: str) -> tuple[float, float]:
    data = ms.load(path)
    arguments = (data.bags, data.labels[:, 0]) if function == "fit" else rows_of(data)
    call = functools.partial(getattr(ms, function), *arguments)
    return timed(call)[0], typical(call, 3)[0]


def long_video(work: Workload) -> list[Row]:
    """The same shots, with the last negative videos joined into one."""
    data = work.one_event
    order = np.argsort(~data.labels[:, 0], kind="stable")
    lengths, labels = np.asarray(data.bags.lengths)[order], data.labels[order, 0]
    rows = np.argsort(~data.labels[np.asarray(data.bags.bag_of_row), 0], kind="stable")
    short = ms.Bags.from_packed(np.asarray(data.bags.features)[rows], lengths)
    kept = np.searchsorted(np.cumsum(lengths), len(rows) - work.scaled(20_000))
    joined = ms.Bags.from_packed(short.features, [*lengths[:kept], lengths[kept:].sum()])
    results = []
    for bags in (short, joined):
        seconds, result = typical(functools.partial(ms.fit, bags, labels[: len(bags)]))
        shape = {"videos": len(bags), "longest": bags.max_span}
        results.append(shape | {"seconds": seconds, "rounds": int(result.rounds)})
    return results


def classic(work: Workload) -> list[Row]:
    """Medians over three scalings and five values of C. A cap on its steps favours LIBSVM."""
    cases: dict[str, list[tuple[float, float]]] = {}
    for name in CLASSIC:
        raw, y = rows_of(load_set(work.data, name))
        unit = raw / np.linalg.norm(raw, axis=1, keepdims=True)
        standard = (raw - raw.mean(0)) / np.where(raw.std(0) > 0, raw.std(0), 1)
        for x in (raw, unit, standard):
            for C in (0.01, 0.1, 1, 10, 100):
                ours, _ = typical(functools.partial(ms.solve_svm, x, y, C=C), 3)
                libsvm = SVC(kernel="linear", C=C, max_iter=100_000)
                with warnings.catch_warnings(action="ignore"):
                    theirs, _ = timed(functools.partial(libsvm.fit, x, y))
                cases.setdefault(name, []).append((ours, theirs))
    cases["all"] = [case for own in cases.values() for case in own]
    rows = []
    for name, times in cases.items():
        ours, theirs = 1000 * np.array(times).T
        medians = {"ours ms": np.median(ours), "LIBSVM ms": np.median(theirs)}
        ratios = {"median ratio": np.median(theirs / ours), "worst ratio": min(theirs / ours)}
        rows.append({"set": name} | medians | ratios)
    return rows
