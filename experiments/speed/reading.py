"""Reading people's files, beside the bare reader of the library that parses each."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import milsri_jax as ms
from experiments.records import Row
from experiments.speed.measure import in_fresh_process, timed
from experiments.speed.workload import Workload

_SHOTS_A_VIDEO = 50
_BARE = {
    "table.csv": ("pandas.read_csv", pd.read_csv),
    "table.parquet": ("pandas.read_parquet", pd.read_parquet),
    "videos": ("numpy.load", lambda path: np.concatenate([*map(np.load, sorted(path.iterdir()))])),
}


def reading(work: Workload) -> list[Row]:
    """Each input takes about 1 GB. The median of three fresh processes, without their imports."""
    videos, dim = work.scaled(10_000), work.scaled(512)
    x = np.random.default_rng(work.seed).standard_normal((videos * _SHOTS_A_VIDEO, dim), np.float32)
    video = np.arange(videos).repeat(_SHOTS_A_VIDEO)
    columns = {"video": np.char.mod("clip_%d", video), "label": video % 2}
    table = pa.table(columns | {f"f{number}": own for number, own in enumerate(x.T)})
    pyarrow.csv.write_csv(table.slice(0, len(x) * 9 // 25), work.folder / "table.csv")
    table.to_pandas().to_parquet(work.folder / "table.parquet", use_dictionary=False)
    (work.folder / "videos").mkdir()
    for number, own in enumerate(np.split(x, videos)):
        np.save(work.folder / f"videos/{number}.npy", own)

    rows = []
    for name, (peer, _) in _BARE.items():
        path = work.folder / name
        size = sum(own.stat().st_size for own in (path, *path.glob("*")))
        runs = [[in_fresh_process(_read, path, bare) for bare in (False, True)] for _ in range(3)]
        (ours, peak), (theirs, their_peak) = np.median(runs, 0)
        rows.append(
            {"input": name, "GB": size / 1e9, "seconds": ours, "peak GB": peak, "peer": peer}
            | {
                "peer seconds": theirs,
                "peer peak GB": their_peak,
                "times the peer's": ours / theirs,
            }
        )
    return rows


def _read(path: Path, bare: bool) -> float:
    read = _BARE[path.name][1] if bare else ms.load
    return timed(lambda: type(read(path)))[0]
