"""Scores a TREC or TRECVID run against its judgements."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.data import trec
from milsri_jax.data.errors import reading
from milsri_jax.metrics import nist

_SEARCH_DEPTH, _INDEXING_DEPTH = 1000, 2000  # what TRECVID's two tasks allow


def score_run(
    qrels: str | os.PathLike[str],
    run: str | os.PathLike[str],
    depth: int | None = None,
    level: int = 1,
) -> dict[str, Any]:
    """NIST's measures for each topic that both files have, under `topics`, and their means.

    Args:
      qrels: Plain or stratified judgements. With strata, `infap` is xinfAP.
      run: A text run, or an `.xml` one.
      depth: The run is cut here. By default the plain measures cut nothing, and the stratified
        ones cut at 1,000, or at 2,000 if any topic has more than 1,000 items.
      level: The least grade that counts as relevant.
    """
    if level < 1 or (depth is not None and depth < 1):
        raise ValueError("depth and level must be 1 or more.")
    with reading(Path(qrels)):
        pools, stratified = trec.read_qrels(Path(qrels))
    with reading(Path(run)):
        scores = trec.read_run(Path(run))
    if not pools.keys() & scores.keys():
        raise ValueError(
            f"The files share no topic: the judgements start with {next(iter(pools))!r}, and the "
            f"run with {next(iter(scores))!r}."
        )
    if missing := sorted(pools.keys() - scores.keys()):
        warnings.warn(
            f"The means leave out topics that the run lacks: {', '.join(missing)}.", stacklevel=2
        )

    long = max(map(len, scores.values())) > _SEARCH_DEPTH
    limit = depth or (_INDEXING_DEPTH if long else _SEARCH_DEPTH)
    topics = {}
    for topic in sorted(pools.keys() & scores.keys()):
        own = pools[topic]
        ranked, pool = (_judged(x, own, level) for x in (trec.ranking(scores[topic])[:depth], own))
        plain, inferred = (
            nist.plain_measures(ranked, pool),
            nist.stratified_measures(ranked, pool, limit),
        )
        topics[topic] = plain | inferred | ({} if stratified else {"infap": plain["infap"]})
    means = {
        "map" if name == "ap" else name: float(np.mean([own[name] for own in topics.values()]))
        for name in next(iter(topics.values()))
    }
    return means | {"depth": limit, "topics": topics}


def _judged(items: Iterable[str], pool: dict[str, tuple[int, str]], level: int) -> nist.Judged:
    strata = {name: number for number, name in enumerate(sorted({s for _, s in pool.values()}))}

    def one(item: str) -> tuple[int, int]:
        if item not in pool:
            return nist.UNPOOLED, 0
        grade, stratum = pool[item]
        return nist.UNJUDGED if grade < 0 else int(grade >= level), strata[stratum]

    return nist.Judged(*np.array([one(item) for item in items]).T)
