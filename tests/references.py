"""Slow, plain, float64 versions of what the package computes. They share no code with it."""

import itertools
import math
from fractions import Fraction
from types import SimpleNamespace

import clarabel
import numpy as np
from scipy import sparse
from sklearn.svm import SVC


def svm_objective(model, x, y, weights=1.0, C=1.0, margins=1.0):
    """The primal value of `model.w` and `model.b`."""
    w, b = np.asarray(model.w, float), float(model.b)
    scores = np.asarray(x).astype(float) @ w + b
    losses = np.maximum(margins - np.where(np.asarray(y) > 0, scores, -scores), 0)
    return w @ w / 2 + C * np.sum(weights * losses)


def svm_optimum(x, y, weights=1.0, C=1.0, margins=1.0):
    """The least `svm_objective` to seven digits, by Clarabel's interior-point method."""
    cost, margins = (np.broadcast_to(a, len(x)).astype(float) for a in (C * weights, margins))
    kept = cost > 0
    x, y = np.asarray(x).astype(float)[kept], np.where(np.asarray(y) > 0, 1.0, -1.0)[kept]
    cost, margins = cost[kept], margins[kept]
    count, dim = x.shape

    # The variables are w times its column's spread, the bias about the mean, and the losses.
    spread = np.where(np.ptp(x, 0) > 0, x.std(0), 1)
    signed = y[:, None] * np.column_stack([(x - x.mean(0)) / spread, np.ones(count)])
    slack = sparse.identity(count)
    constraints = -sparse.bmat([[sparse.csc_matrix(signed), slack], [None, slack]], "csc")
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10

    unit = 1.0
    for _ in range(3):  # its tolerances are absolute below 1, so a small optimum is rescaled
        solution = clarabel.DefaultSolver(
            sparse.diags(np.r_[spread**-2.0, np.zeros(count + 1)] / unit, format="csc"),
            np.r_[np.zeros(dim + 1), cost] / unit,
            constraints,
            np.r_[-margins, np.zeros(count)],
            [clarabel.NonnegativeConeT(2 * count)],
            settings,
        ).solve()
        value, bound = solution.obj_val, solution.obj_val_dual
        if "Solved" in str(solution.status) and abs(value - bound) <= 1e-7 * value:
            return value * unit
        unit *= abs(value)
    raise AssertionError(f"The reference did not converge: {solution.status}.")


def assert_optimal(svm, *problem, tol=1e-3, **settings):
    """Checks the model and its certificate against Clarabel. Returns the relative error."""
    optimum = svm_optimum(*problem, **settings)
    reached = svm_objective(svm, *problem, **settings)
    error = (reached - optimum) / optimum
    assert svm.converged
    assert -2e-7 <= error <= tol
    assert svm.gap >= error - 2e-7
    assert svm.objective >= reached
    return error


def selection_cost(losses, chosen, lam, gamma):
    """One bag's term in the objective."""
    count = np.sum(chosen)
    return np.sum(np.asarray(losses, float)[chosen]) - lam * count - gamma * math.sqrt(count)


def best_subset(losses, min_count, lam, gamma):
    """The cheapest of all subsets of one bag. Ties go to the smallest, then to lower indices."""
    places = np.arange(len(losses))
    sizes = range(min(min_count, len(losses)), len(losses) + 1)
    subsets = [np.isin(places, c) for k in sizes for c in itertools.combinations(places, k)]
    costs = np.array([selection_cost(losses, subset, lam, gamma) for subset in subsets])
    return subsets[np.argmax(costs <= costs.min() + 1e-12)]


def best_prefix(losses, min_count, lam, gamma):
    """`best_subset` for long bags: a subset of k shots is cheapest with the k smallest losses."""
    order, sizes = np.argsort(losses, kind="stable"), np.arange(len(losses) + 1)
    costs = np.r_[0, np.cumsum(np.asarray(losses, float)[order] - lam)] - gamma * np.sqrt(sizes)
    costs[: min(min_count, len(losses))] = np.inf
    return np.isin(sizes[:-1], order[: np.argmax(costs <= costs.min() + 1e-12)])


def algorithm_1(bags, labels, C=1.0, lam=0.1, gamma=0.1, p_pos=0.1, p_neg=0.5, min_change=0):
    """MIL-SRI around LIBSVM, on a list of [n, D] arrays."""
    lengths = [len(bag) for bag in bags]
    signs = np.where(np.asarray(labels) > 0, 1, -1)
    x, y = np.concatenate(bags).astype(float), np.repeat(signs, lengths)
    shares = np.where(signs > 0, p_pos, p_neg)
    least = [math.ceil(Fraction(str(p)) * n) for p, n in zip(shares, lengths, strict=True)]
    selected, objectives, counts = np.ones(len(x), bool), [], []

    for _ in range(50):
        svm = _libsvm(x[selected], y[selected], C)
        w, b = svm.w, svm.b
        losses = np.maximum(1 - y * (x @ w + b), 0)
        per_bag = np.split(losses, np.cumsum(lengths)[:-1])
        chosen = [best_prefix(*pair, lam, gamma) for pair in zip(per_bag, least, strict=True)]
        cost = sum(selection_cost(*pair, lam, gamma) for pair in zip(per_bag, chosen, strict=True))
        previous, selected = selected, np.concatenate(chosen)
        objectives.append(w @ w / 2 + C * cost)
        counts.append(selected.sum())
        if (selected == previous).all() or abs(selected.sum() - previous.sum()) < min_change:
            break
    return SimpleNamespace(w=w, b=b, selected=selected, objectives=objectives, counts=counts)


def _libsvm(x, y, C):
    svm = SVC(C=C, kernel="linear", tol=1e-6, max_iter=10**7).fit(x, y)
    assert svm.fit_status_ == 0, "The reference did not converge."
    return SimpleNamespace(w=svm.coef_[0], b=svm.intercept_[0])


def mi_svm(bags, labels, C=1.0):
    """Andrews et al.'s relabelling around LIBSVM."""
    y = [np.full(len(bag), 1 if label else -1) for bag, label in zip(bags, labels, strict=True)]
    for _ in range(50):
        model = _libsvm(np.concatenate(bags), before := np.concatenate(y), C)
        for i in np.flatnonzero(labels):
            scores = bags[i] @ model.w + model.b
            y[i] = np.where((scores > 0) | (scores == scores.max()), 1, -1)
        if np.array_equal(before, np.concatenate(y)):
            break
    return model


def witness_svm(bags, labels, C=1.0):
    """Andrews et al.'s MI-SVM around LIBSVM."""
    positive = [bag for bag, label in zip(bags, labels, strict=True) if label]
    negative = np.concatenate([bag for bag, label in zip(bags, labels, strict=True) if not label])
    y = np.r_[np.ones(len(positive)), -np.ones(len(negative))]
    witnesses = np.array([bag.mean(0) for bag in positive])
    for _ in range(50):
        model = _libsvm(np.vstack([witnesses, negative]), y, C)
        before, witnesses = witnesses, np.array([bag[np.argmax(bag @ model.w)] for bag in positive])
        if np.array_equal(before, witnesses):
            break
    return model


def proportion_costs(scores, share, C, C_p):
    """The cost of labelling the r best shots of one bag positive, for r from 0 to n."""
    ranked, n = np.sort(scores)[::-1], len(scores)
    hinge = [np.maximum(1 - np.where(np.arange(n) < r, ranked, -ranked), 0) for r in range(n + 1)]
    return C * np.sum(hinge, 1) + C_p * np.abs(np.arange(n + 1) / n - share)


def generated_tracks(count, frames=40, seed=0):
    rng = np.random.default_rng(seed)
    tracks = rng.random((count, 436), "f4")
    tracks[:, 0] = np.sort(rng.integers(15, frames, count))
    tracks[:, 1:3] *= 100
    return tracks


def write_tracks(path, tracks, layout):
    """As the trajectory program and its modified builds do."""
    if layout == "text":
        lines = ("".join(f"{v:f}\t" for v in row[1:]) for row in tracks.tolist())
        path.write_text(
            "".join(f"{t:.0f}\t{own}\n" for t, own in zip(tracks[:, 0], lines, strict=True))
        )
        return path
    points = np.full((len(tracks), int(layout[-3:]) - 436), 77, "<f4")
    fields = np.c_[tracks[:, :10], points, tracks[:, 10:]]
    if layout.startswith("int32"):
        fields.view("<i4")[:, 0] = tracks[:, 0]
    path.write_bytes(fields.tobytes())
    return path
