"""Long bags, half precision, and features that do not fit in memory."""

import functools
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import milsri_jax as ms
from experiments.records import Row
from experiments.speed.measure import gigabytes, in_fresh_process, timed, typical
from experiments.speed.workload import Workload
from milsri_jax.metrics.ranking import roc_auc

_PAGE = 4096


def precision(work: Workload) -> list[Row]:
    data, rows = work.one_event, []
    for dtype in (jnp.float32, jnp.float16, jnp.bfloat16):
        bags = ms.Bags.from_packed(data.bags.features.astype(dtype), data.bags.lengths)
        seconds, fit = typical(functools.partial(ms.fit, bags, data.labels[:, 0]), 3)
        quality = {"test AP": work.test_ap([(fit.w, fit.b)])[0]}
        rows.append({"features": dtype.dtype.name, "seconds": seconds} | quality)
    return rows


def slides(work: Workload) -> list[Row]:
    """300 bags of 10,000 instances, memory-mapped: first with room for them, then with half."""
    folder = _write_slides(work)
    size = (folder / "features.npy").stat().st_size / 1e9
    rows = []
    for room in (None, size / 2):
        result, peak = in_fresh_process(_fit_slides, folder, room)
        rows.append({"features GB": size, "room GB": room} | result)
        rows[-1]["peak GB"] = None if room else peak
    return rows


def _write_slides(work: Workload) -> Path:
    """Generated: 2% of a positive slide's patches are shifted along one direction."""
    count, length, dim = 300, work.scaled(10_000), work.scaled(1024)
    rng, folder = np.random.default_rng(work.seed), work.folder / "slides"
    folder.mkdir(exist_ok=True)
    shape = (count * length, dim)
    features = np.lib.format.open_memmap(folder / "features.npy", "w+", np.float16, shape)
    tissues, lesion = rng.standard_normal((50, dim), np.float32), rng.standard_normal(dim)
    labels = np.arange(count) % 2
    for slide, label in zip(features.reshape(count, length, dim), labels, strict=True):
        patches = tissues[rng.integers(50, size=length)] + rng.standard_normal(slide.shape, "f4")
        patches[rng.random(length) < 0.02 * label] += 6 * lesion / np.linalg.norm(lesion)
        slide[...] = patches
    features.flush()
    np.save(folder / "lengths.npy", np.full(count, length))
    np.save(folder / "labels.npy", labels)
    return folder


def _fit_slides(folder: Path, room: float | None) -> Row:
    if room:  # take up the rest of the memory, but for 2 GB that the program itself may use
        spare = gigabytes("/proc/meminfo", "MemAvailable") - room - 2
        ballast = np.empty(int(max(spare, 0) * 1e9), np.uint8)
        ballast[::_PAGE] = 1
    loading, data = timed(lambda: ms.load(folder))
    labels, training = data.labels[:, 0], np.arange(len(data.ids)) < 240
    C = 1 / (2 * data.bags.dim)  # as if the patches had unit length
    fitting, fit = timed(lambda: ms.fit(data.bags, labels, C=C, use=training, max_rounds=3))
    scoring, scores = timed(lambda: ms.bag_scores(fit, data.bags))
    auc = roc_auc(labels[~training], np.asarray(scores)[~training])
    return {"load s": loading, "fit s": fitting, "score s": scoring, "test AUC": float(auc)}
