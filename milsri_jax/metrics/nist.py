"""NIST's measures for one topic, from complete or sampled judgements.

Judgements are 1 (relevant), 0 (not), `UNJUDGED` (pooled, but not sampled) or `UNPOOLED`.
"""

from typing import NamedTuple

import numpy as np

UNJUDGED = -1
UNPOOLED = -2
CUTOFFS = (5, 10, 100, 1000)

_SMOOTHING = 1e-5


class Judged(NamedTuple):
    """Items: a run's by rank, or the pool's in any order."""

    judgement: np.ndarray  # [N]
    stratum: np.ndarray  # [N], from 0; anything for an item outside the pool


def plain_measures(run: Judged, pool: Judged) -> dict[str, float]:
    """`trec_eval`'s AP, P@k and infAP (Yilmaz and Aslam, 2006), which ignore strata."""
    hit, rank = run.judgement > 0, np.arange(1, len(run.judgement) + 1)
    pooled, judged, relevant = _counts_above(run.judgement[:, None])[:, :-1, 0]
    inferred = 1 + pooled * (relevant + _SMOOTHING) / (judged + 2 * _SMOOTHING)
    total = max(int(np.sum(pool.judgement > 0)), 1)
    return {
        "ap": float(np.sum(hit * (1 + relevant) / rank) / total),
        "infap": float(np.sum(hit * inferred / rank) / total),
    } | {f"p@{k}": float(np.sum(hit[:k]) / k) for k in CUTOFFS}


def stratified_measures(run: Judged, pool: Judged, depth: int) -> dict[str, float]:
    """`sample_eval`'s xinfAP, infNDCG and iP@k (Yilmaz et al., 2008), for runs of `depth` items."""
    strata = np.arange(pool.stratum.max() + 1)

    def by_stratum(items: Judged) -> np.ndarray:
        return np.where(items.stratum[:, None] == strata, items.judgement[:, None], UNPOOLED)

    size, sampled, found = _counts_above(by_stratum(pool))[:, -1]
    weight = size / np.maximum(sampled, 1)  # the items that each judged one stands for
    reachable = min(float(np.sum(found * size / np.maximum(sampled, 1))), depth)

    ranked = by_stratum(run)[:depth]
    pooled, judged, relevant = _counts_above(ranked)
    expected = np.sum(pooled * (relevant + _SMOOTHING) / (judged + 3 * _SMOOTHING), 1)
    hit, rank = ranked > 0, np.arange(1, len(ranked) + 1)
    precision = np.sum((hit @ weight) * (1 + expected[:-1]) / rank)
    gain = (1 / np.log2(rank + 1)) @ hit @ (pooled[-1] / np.maximum(judged[-1], 1))
    ideal = np.sum(1 / np.log2(np.arange(int(reachable)) + 2))
    return {
        "infap": float(precision / reachable) if reachable else 0.0,
        "infndcg": float(gain / ideal) if reachable else 0.0,
    } | {f"ip@{k}": float(expected[min(k, len(ranked))] / k) for k in CUTOFFS}


def _counts_above(judgements: np.ndarray) -> np.ndarray:
    """[N, S] -> [3, N + 1, S]: the pooled, judged and relevant items among the first 0 to N."""
    kinds = np.stack([judgements > least for least in (UNPOOLED, UNJUDGED, 0)])
    return np.pad(np.cumsum(kinds, 1), ((0, 0), (1, 0), (0, 0)))
