"""Detects fights in real surveillance clips, and in longer videos that are spliced from them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags, logging

import milsri_jax as ms
from experiments.public_sets import DATA
from experiments.records import Row, record
from experiments.video.splicing import fight_clip_sources, splice
from milsri_jax.methods.folds import assign_folds

_FEATURES = flags.DEFINE_list("features", ["dinov2", "vgg16"], "Which backbones.")
_SEARCH = flags.DEFINE_string("search", "default", "As in `milsri train`.")

_FOLDS = 4
_CALM_CLIPS = 3  # beside the one that is a fight, or in a negative video one more that is not


def splice_by_fold(sources: dict[Path, str], folder: Path) -> pd.DataFrame:
    """A video around each clip, padded with calm clips from the sources of the same fold."""
    clips = np.array(list(sources))
    fights = np.array([clip.parent.name == "fight" for clip in clips])
    folds = assign_folds(np.where(fights, 1, -1)[None], np.array(list(sources.values())), _FOLDS, 0)
    rng, rows = np.random.default_rng(0), []
    folder.mkdir()
    for clip, fight, fold in zip(clips, fights, folds, strict=True):
        calm = clips[(folds == fold) & ~fights & (clips != clip)]
        parts = list(rng.choice(calm, _CALM_CLIPS, replace=len(calm) < _CALM_CLIPS))
        parts.insert(place := rng.integers(_CALM_CLIPS + 1), clip)
        own = splice(parts, folder / clip.name, size=(240, 320))[place]
        rows.append((clip.name, fight, fold, own.start, own.end))
    return pd.DataFrame(rows, columns=["video", "label", "group", "start", "end"])


def on_clips(folder: Path, sources: dict[Path, str]) -> Row:
    data = ms.load(folder, positive="fight")
    data = data.replace(groups=[sources[Path(file)] for file in data.video_files])
    return {"clip AUC": ms.cross_validate(data, folds=_FOLDS, search=_SEARCH.value)["auc"]}


def on_spliced(folder: Path, videos: pd.DataFrame) -> Row:
    data = ms.load(folder)
    videos = videos.set_index("video").loc[list(data.ids)]
    data = ms.Dataset(
        data.bags, videos["label"], groups=videos["group"], shot_times=data.shot_times
    )
    bag, middle = np.asarray(data.bags.bag_of_row), data.shot_times.mean(1)
    inside = (videos["start"].to_numpy()[bag] <= middle) & (middle < videos["end"].to_numpy()[bag])
    best = np.zeros(len(videos), int)
    for fold in range(_FOLDS):
        held_out = videos["group"].to_numpy() == fold
        detector = ms.train(data.replace(use=~held_out), search=_SEARCH.value)
        best[held_out] = detector.predict(data).best_shot[held_out, 0]
    positive = data.labels[:, 0]
    return {
        "top shot is the fight": inside[np.asarray(data.bags.starts) + best][positive].mean(),
        "chance": (np.bincount(bag, inside) / np.bincount(bag))[positive].mean(),
    }


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    sources, rows = fight_clip_sources(Path(DATA.value).resolve()), []
    with tempfile.TemporaryDirectory() as scratch:
        spliced = Path(scratch, "spliced")
        videos = splice_by_fold(sources, spliced)
        for feature in _FEATURES.value:
            stores = Path(scratch, f"clips_{feature}"), Path(scratch, f"spliced_{feature}")
            for folder, store in zip(
                (next(iter(sources)).parents[1], spliced), stores, strict=True
            ):
                ms.extract(folder, store, feature=feature, progress=True)
            results = on_clips(stores[0], sources) | on_spliced(stores[1], videos)
            rows.append({"feature": feature} | results)
            record("fights", rows)


if __name__ == "__main__":
    app.run(main)
