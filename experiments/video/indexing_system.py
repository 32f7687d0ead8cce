"""CMU's whole system, and the paper's VGG16 + IDT, from raw clips to the slides' tables.

Forty clips show that every path works. They are too few to say which feature is best.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags, logging

import milsri_jax as ms
from experiments.public_sets import DATA
from experiments.records import SEED, record
from experiments.video.splicing import fight_clip_sources
from milsri_jax import concepts
from milsri_jax.data.extraction_settings import DESCRIPTORS, KEYFRAMES
from milsri_jax.methods.folds import assign_folds
from milsri_jax.metrics.ranking import average_precision

_WORDS = flags.DEFINE_integer("words", 4096, "Of each SIFT codebook.")
_GAUSSIANS = flags.DEFINE_integer("gaussians", 256, "Of each trajectory mixture.")
_EPOCHS = flags.DEFINE_integer("epochs", 10, "Of each network.")
_BACKBONES = flags.DEFINE_list("backbones", ["scratch", "dinov2"], "The last one is fused in.")

_PARTS = ("training", "training", "validation", "test", "test")  # of five folds
_CONCEPTS = ("fight", "noFight")
_FEATURES = [*DESCRIPTORS, "vgg16", "dinov2", KEYFRAMES]
_SHOTS = {"shots": "fixed", "keyframes": 3}  # a clip is one shot

type ByPart = dict[str, ms.Dataset]


def extracted(scratch: Path) -> dict[str, ByPart]:
    """Every feature of every part. Source videos stay whole, and encoders see only training."""
    sources = fight_clip_sources(Path(DATA.value))
    signs = np.where([clip.parent.name == "fight" for clip in sources], 1, -1)[None]
    folds = assign_folds(signs, np.array([*sources.values()]), len(_PARTS), SEED.value)
    for clip, fold in zip(sources, folds, strict=True):
        (folder := scratch / _PARTS[fold] / clip.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, folder)
    source_of = {f"{clip.parent.name}/{clip.name}": source for clip, source in sources.items()}
    found: dict[str, ByPart] = {feature: {} for feature in _FEATURES}
    options = {"words": _WORDS.value, "gaussians": _GAUSSIANS.value}
    for part in dict.fromkeys(_PARTS):
        out = scratch / f"{part}_features"
        ms.extract(scratch / part, out, feature=_FEATURES, progress=True, **_SHOTS, **options)
        options.setdefault("encoders", out)
        for feature, by_part in found.items():
            data = ms.load(out / feature)
            by_part[part] = data.replace(groups=[source_of[video] for video in data.ids])
    return found


def judged(data: ms.Dataset) -> concepts.Judgements:
    shot, concept = np.indices((len(data.bags.valid), len(_CONCEPTS))).reshape(2, -1)
    labels = data.with_events(_CONCEPTS).labels[np.asarray(data.bags.bag_of_row)]
    names = concepts.shot_ids(data)[shot], np.array(_CONCEPTS)[concept]
    return concepts.Judgements.from_rows(*names, labels[shot, concept].astype(int))


def slides_systems(found: dict[str, ByPart]) -> dict[str, ms.Dataset]:
    """Each system's scores on the test clips."""
    labels = {part: judged(data) for part, data in found["idt"].items()}
    learned = {
        feature: (
            concepts.train(found[feature]["training"], labels["training"], holdout=0),
            feature,
        )
        for feature in _FEATURES[:-1]
    }
    for backbone in _BACKBONES.value:
        options = {"backbone": backbone, "epochs": _EPOCHS.value, "holdout": 0, "progress": True}
        indexer = concepts.train_network(
            found[KEYFRAMES]["training"], labels["training"], **options
        )
        learned[network := f"DCNN, {backbone}"] = indexer, KEYFRAMES
    held_out, test = (
        {
            name: indexer.predict(found[feature][part])
            for name, (indexer, feature) in learned.items()
        }
        for part in ("validation", "test")
    )
    for scores in (held_out, test):
        scores["fusion of the five"] = concepts.fuse([scores[name] for name in DESCRIPTORS])

    def merit(concept: str) -> float:
        joint = concepts.fuse([held_out["fusion of the five"], held_out[network]], only=[concept])
        return concepts.mean_ap(joint, labels["validation"])

    chosen, members = [max(_CONCEPTS, key=merit)], [*DESCRIPTORS, network]
    joint = concepts.fuse([test["fusion of the five"], test[network]], only=chosen)
    weights = concepts.learn_weights([held_out[name] for name in members], labels["validation"])
    features = [found[name]["test"] for name in DESCRIPTORS]
    return test | {
        f"plus DCNN on {chosen[0]}": joint,
        "plus reranking": concepts.rerank([joint], features, positives=3),
        "plus learned weights": concepts.fuse([test[name] for name in members], weights),
    }


def papers_fusion(found: dict[str, ByPart]) -> dict[str, float]:
    """MIL-SRI's AP for fights."""
    names = "vgg16", "idt"
    detectors = [
        ms.train(found[n]["training"].with_events(["fight"]), search="none") for n in names
    ]
    tests = [found[name]["test"].with_events(["fight"]) for name in names]
    scores = [
        detector.predict(data).scores for detector, data in zip(detectors, tests, strict=True)
    ]
    scores.append(ms.Fusion(detectors).predict(tests).scores)
    aps = [float(average_precision(tests[0].labels[:, 0], own[:, 0])) for own in scores]
    return dict(zip([*names, "vgg16 + idt"], aps, strict=True))


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        found = extracted(Path(scratch))
        truth, systems = judged(found["idt"]["test"]), slides_systems(found)
        rows = [
            {"system": name, "mAP": concepts.mean_ap(own, truth)} for name, own in systems.items()
        ]
        record("indexing_system", rows)
        record("vgg16_idt", [{"feature": k, "AP": v} for k, v in papers_fusion(found).items()])


if __name__ == "__main__":
    app.run(main)
