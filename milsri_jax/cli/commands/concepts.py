"""`milsri concepts` trains shot detectors, and predicts, fuses and reranks their scores."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import milsri_jax as ms
from milsri_jax import concepts
from milsri_jax.cli.commands.shared import Result, event_table, given, load
from milsri_jax.cli.concept_flags import NETWORK_FLAGS, TRAINING_FLAGS
from milsri_jax.cli.flags import VIDEO_FLAGS
from milsri_jax.concepts.indexer import STORE
from milsri_jax.concepts.scores import FORMAT, claim, in_steps
from milsri_jax.data import shot_tables, trec
from milsri_jax.data.extraction_settings import KEYFRAMES
from milsri_jax.pipeline.loading import kind_of


def run(flags: argparse.Namespace) -> Result:
    if flags.step == "train":
        return _train(flags)
    claim(flags.out)
    if flags.run:
        trec.claim_run(flags.run)
    scores = {"predict": _predict, "fuse": _fuse, "rerank": _rerank}[flags.step](flags)
    if flags.run:
        ms.write_run(concepts.run_of(scores, flags.depth), flags.run, depth=flags.depth)
    shots, count = scores.bags.features.shape
    written = " and ".join(str(path) for path in (flags.out, flags.run) if path)
    result = {"out": str(flags.out), "run": flags.run and str(flags.run)}
    text = f"Wrote {written}: {count:,} concepts on {shots:,} shots."
    return result | {"shots": shots, "concepts": count}, text


def _train(flags: argparse.Namespace) -> Result:
    STORE.claim(flags.out)
    learn = _learner(flags, given(flags, [*TRAINING_FLAGS, *NETWORK_FLAGS, "unjudged_negative"]))
    with STORE.resuming(flags.out) as resume_folder:
        indexer = learn(progress=True, resume_folder=resume_folder)
        indexer.save(flags.out)
    table = {
        concept: {"validation_ap": None if np.isnan(ap) else float(ap)}
        for concept, ap in zip(indexer.concepts, indexer.validation_ap, strict=True)
    }
    return {"model": str(flags.out), "concepts": table}, f"{event_table(table)}\nSaved {flags.out}."


def _learner(flags: argparse.Namespace, options: dict[str, Any]) -> Callable[..., Any]:
    if [bool(flags.data), bool(flags.labels)] != [not flags.images] * 2:
        raise ValueError("Give --data and --labels, or else --images.")
    network = flags.method == "dcnn" and not flags.images
    for name in options.keys() & (
        {"scheme", "C", "kernel", "scaling"} if network else NETWORK_FLAGS
    ):
        raise ValueError(f"--{name} is {'not' if network else 'only'} for --method dcnn.")
    if flags.images:
        options = options | {"unjudged_negative": True} | given(flags, VIDEO_FLAGS)
        return functools.partial(concepts.train_on_images, flags.images, **options)
    judgements = concepts.Judgements.read(flags.labels)
    if network:
        del options["method"]
        options["weights"], flags.weights = flags.weights, None  # the backbone's, not the store's
        if kind_of(flags.data) == "videos":
            flags.feature = flags.feature or KEYFRAMES
    learn = concepts.train_network if network else concepts.train
    return functools.partial(learn, load(flags, labels=False), judgements, **options)


def _predict(flags: argparse.Namespace) -> Any:
    indexer = concepts.Indexer.load(flags.model)
    data = load(flags, indexer, labels=bool(flags.labels))
    return indexer.predict(data, flags.out)


def _fuse(flags: argparse.Namespace) -> Any:
    systems, weights = _scores(flags.scores), None
    if flags.validation or flags.validation_labels:
        if len(flags.validation or ()) != len(systems) or not flags.validation_labels:
            raise ValueError("Give --validation for each of --scores, and --validation_labels.")
        labels = concepts.Judgements.read(flags.validation_labels)
        options = given(flags, ["normalise", "unjudged_negative"])
        weights = concepts.learn_weights(_scores(flags.validation), labels, **options)
    options = given(flags, ["normalise", "only"])
    steps = [lambda _, out: concepts.fuse(systems, weights, out=out, **options)]
    if flags.related or flags.implies:
        if flags.normalise not in (None, "none"):
            raise ValueError("--related and --implies need log odds, so leave out --normalise.")
        related = flags.related and concepts.Judgements.read(flags.related)
        rules = shot_tables.read_rules(flags.implies) if flags.implies else ()
        steps.append(lambda scores, out: concepts.propagate(scores, related, rules, out=out))
    if flags.junk:
        videos = load(flags, labels=False, path=flags.junk, split="all")
        steps.append(lambda scores, out: concepts.demote_junk(scores, videos, out=out))
    return in_steps(steps, flags.out)


def _rerank(flags: argparse.Namespace) -> Any:
    lists = _scores(flags.scores)
    features = [load(flags, labels=False, path=path, split="all") for path in flags.data or ()]
    text = flags.metadata and shot_tables.read_text(flags.metadata, flags.text_column, lists[0])
    options = given(flags, ["method", "positives", "seed"])
    return concepts.rerank(lists, features, text, out=flags.out, **options)


def _scores(folders: list[Path]) -> list[Any]:
    for folder in folders:
        FORMAT.manifest(folder)
    return [ms.load(folder) for folder in folders]
