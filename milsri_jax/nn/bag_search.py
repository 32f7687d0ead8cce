"""What `methods.search` does for the SVMs, for the networks. One network serves all events."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from milsri_jax.core.bags import Bags
from milsri_jax.core.scores import pool
from milsri_jax.methods.search import Model, shots_by_class
from milsri_jax.methods.settings import Settings
from milsri_jax.methods.views import Recipe, views
from milsri_jax.nn.bag_training import Network, train_network

Folders = Callable[..., Path | None]  # where the run that its arguments describe may save


def held_out_scores(
    bags: Bags,
    signs: np.ndarray,
    folds: np.ndarray,
    candidates: Sequence[Settings],
    tick: Callable[[int], Any],
    seed: int,
    folders: Folders,
) -> np.ndarray:  # [E, candidates, V]
    scores = np.full((len(signs), len(candidates), len(folds)), np.nan, np.float32)
    for fold in range(folds.max() + 1):
        held_out, training = folds == fold, signs * ((folds != fold) & (folds >= 0))
        for trained in _runs(bags, training, candidates, seed, folders):
            for i, network in trained.items():
                shots = network.of_bags(bags, np.flatnonzero(held_out))
                shots[~np.asarray(bags.valid)] = -np.inf
                pooled = np.asarray(pool(bags, shots, candidates[i].top))  # type: ignore[arg-type]
                scores[:, i, held_out] = pooled[held_out].T
            tick(len(signs))
    return scores


def refit(
    bags: Bags, signs: np.ndarray, chosen: Sequence[Settings], seed: int, folders: Folders
) -> list[Model]:
    """One model per event: its own output of the network."""
    networks = {e: n for run in _runs(bags, signs, chosen, seed, folders) for e, n in run.items()}
    used = np.asarray(bags.valid) & signs[:, np.asarray(bags.bag_of_row)].any(0)
    distinct = {id(network): network for network in networks.values()}
    centres = {key: network.of_bags(bags)[used].mean(0) for key, network in distinct.items()}
    models = []
    for event, settings in enumerate(chosen):
        centre = centres[id(networks[event])]
        counts = np.tile(shots_by_class(bags, signs[event]), (_epochs(settings) + 1, 1))
        w = np.eye(len(signs), dtype=centre.dtype)[event]
        models.append(Model(networks[event], centre, w, float(centre[event]), counts))
    return models


def _runs(
    bags: Bags, signs: np.ndarray, wanted: Sequence[Settings], seed: int, folders: Folders
) -> Iterator[dict[int, Network]]:
    """Settings that differ only in their epochs share a run. Yields networks by their position."""
    runs: dict[Settings, list[int]] = {}
    for i, settings in enumerate(wanted):
        runs.setdefault(dataclasses.replace(settings, rounds=None), []).append(i)
    for settings, members in runs.items():
        (view,) = views(
            bags, Recipe("linear", settings.scaling, 1), np.atleast_2d(signs.any(0)), seed
        )
        epochs = sorted({_epochs(wanted[i]) for i in members})
        folder = folders(signs.tobytes(), settings, epochs)
        networks = train_network(bags, view.rows, signs, settings, epochs, seed, folder)
        yield {i: networks[_epochs(wanted[i])] for i in members}


def _epochs(settings: Settings) -> int:
    if settings.rounds is None:
        raise ValueError("A network needs its number of epochs, as `rounds`.")
    return settings.rounds
