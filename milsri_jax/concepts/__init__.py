"""Semantic indexing (CMU at TRECVID 2014): many shot-level detectors, fused and reranked.

Scores are a `Dataset` whose features are the concepts' log odds, so they can also train an event.
"""

from milsri_jax.concepts.cleanup import demote_junk, propagate
from milsri_jax.concepts.fusion import fuse, learn_weights
from milsri_jax.concepts.images import train_on_images
from milsri_jax.concepts.indexer import Indexer
from milsri_jax.concepts.network import train_network
from milsri_jax.concepts.reranking import rerank
from milsri_jax.concepts.scores import mean_ap, run_of
from milsri_jax.concepts.training import train
from milsri_jax.data.judgements import Judgements, shot_ids

__all__ = [
    "Indexer",
    "Judgements",
    "demote_junk",
    "fuse",
    "learn_weights",
    "mean_ap",
    "propagate",
    "rerank",
    "run_of",
    "shot_ids",
    "train",
    "train_network",
    "train_on_images",
]
