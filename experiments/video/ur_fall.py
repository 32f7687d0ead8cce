"""Finds falls in UR Fall's per-frame features, from one label per video."""

import tempfile
from pathlib import Path

import pandas as pd
from absl import app, flags, logging

import milsri_jax as ms
from experiments.public_sets import DATA
from experiments.records import record

_FOLDS = flags.DEFINE_integer("folds", 5, "Outer folds.")
_SEARCH = flags.DEFINE_string("search", "default", "As in `milsri train`.")

_FEATURES = [
    *("HeightWidthRatio", "MajorMinorRatio", "BoundingBoxOccupancy", "MaxStdXZ"),
    *("HHmaxRatio", "H", "D", "P40"),
]
_FALLING = 0  # the posture between standing and lying


def write_tables(source: Path, folder: Path) -> tuple[Path, Path]:
    """The features and the falling frames. Posture is an annotation, and so no feature."""
    names = ["video", "frame", "posture", *_FEATURES]
    rows = pd.concat(
        pd.read_csv(source / f"urfall-cam0-{kind}.csv", names=names).assign(label=label)
        for kind, label in (("falls", "fall"), ("adls", "normal"))
    )
    rows = rows.sort_values(["video", "frame"]).eval("start = frame").eval("end = frame + 1")
    falling = rows[(rows["label"] == "fall") & (rows["posture"] == _FALLING)]
    truth = falling.groupby(["video", "label"]).agg({"start": "min", "end": "max"})
    truth.to_csv(folder / "truth.csv")
    rows.drop(columns="posture").to_csv(folder / "features.csv", index=False)
    return folder / "features.csv", folder / "truth.csv"


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        features, truth = write_tables(Path(DATA.value) / "video_features/urfall", Path(folder))
        options = {"folds": _FOLDS.value, "search": _SEARCH.value, "progress": True}
        report = ms.cross_validate(ms.load(features), truth=truth, **options)
    names = "accuracy", "auc", "frame_auc", "frame_ap", "map@0.1", "map@0.3", "map@0.5"
    record("ur_fall", [{name: report[name] for name in names}])


if __name__ == "__main__":
    app.run(main)
