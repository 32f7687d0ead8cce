"""Probabilities and a threshold from held-out scores."""

import numpy as np
from scipy.special import expit


def platt(positive: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Fits P(positive) = sigmoid(slope * (score - threshold)) and returns slope and threshold.

    Targets are softened as Platt did, so a perfect ranking of a few videos gives a finite slope.
    The slope stays positive: scores that carry no signal give probabilities near the base rate.
    """
    positives, negatives = positive.sum(), (~positive).sum()
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    mean, spread = np.mean(scores, dtype=float), np.std(scores, dtype=float) or 1.0
    design = np.stack([(scores - mean) / spread, np.ones(len(scores))], 1)
    base_rate = np.log(targets.sum() / (1 - targets).sum())

    def loss(line: np.ndarray) -> float:
        return np.sum(np.logaddexp(0, design @ line) - targets * (design @ line))

    line = np.array([0.0, base_rate])
    for _ in range(50):  # Newton's method, halving any step that overshoots
        p = expit(design @ line)
        hessian = design.T @ (design * (p * (1 - p))[:, None]) + 1e-9 * np.eye(2)
        step = np.linalg.solve(hessian, design.T @ (p - targets))
        while loss(line - step) > loss(line):
            step /= 2
        line = line - step
        if np.abs(step).max() < 1e-8:
            break
    slope, intercept = line if line[0] > 1e-3 else (1e-3, base_rate)
    return float(slope / spread), float(mean - intercept * spread / slope)
