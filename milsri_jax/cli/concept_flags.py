"""The steps of `milsri concepts`, and their flags."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

TRAINING_FLAGS = {
    "method": (
        str,
        "self_paced (default), svm, cascade, augmented_cascade, bootstrap, units or dcnn",
    ),
    "scheme": (str, "binary (default), linear, logarithmic, mixture or diversity"),
    "holdout": (float, "the share of videos that choose the stage and set probabilities (0.2)"),
    "C": (float, "the cost of a unit of loss (1)"),
    "kernel": (str, "linear (default), intersection (default for SIFT), chi2, rbf or rbf_fourier"),
    "scaling": (str, "norm (default), columns or none"),
    "seed": (int, "for the held-out videos and the samples (0)"),
}
NETWORK_FLAGS = {
    "backbone": (str, "scratch (default), or dinov2 or vgg16 to fine-tune"),
    "duplicate": (str, "repeat rare concepts' keyframes: yes, no, or both (default), fused"),
    "epochs": (int, "passes over the keyframes (10)"),
    "learning_rate": (float, "Adam's peak (0.001)"),
}


def add_steps(step: Callable[..., Any], add_group: Callable[..., None]) -> None:
    """`step(name, summary, data)` makes a parser; with `data`, it has `--data` and its flags."""
    train = step("train", "Learn a shot detector for each concept.", True)
    train.add_argument("--labels", type=Path, help="rows of shot, concept, judgement")
    meaning = "in place of --data and --labels: a folder with a folder of images for each concept"
    train.add_argument("--images", type=Path, help=meaning)
    train.add_argument("--video_table", type=Path, help="a table of each video's split or group")
    train.add_argument("--out", type=Path, required=True, help="the model's folder")
    add_group(train, "training", TRAINING_FLAGS)
    add_group(train, "--method dcnn", NETWORK_FLAGS)

    predict = step("predict", "Score every shot for every concept.", True)
    predict.add_argument("--model", type=Path, required=True, help="a folder that train wrote")
    predict.add_argument("--labels", type=Path, help="the videos' labels, to keep with the scores")

    fuse = step("fuse", "Average systems, and clean up their scores.", False)
    fuse.add_argument("--validation", type=Path, nargs="+", help="each system's held-out scores")
    fuse.add_argument("--validation_labels", type=Path, help="their judgements, to learn weights")
    fuse.add_argument("--normalise", help="none (default), zscore, minmax, rank or sigmoid")
    fuse.add_argument("--only", nargs="+", metavar="CONCEPT", help="others keep the first's scores")
    fuse.add_argument("--related", type=Path, help="training judgements, to propagate scores by")
    fuse.add_argument("--implies", type=Path, help="a table with the columns concept, implies")
    fuse.add_argument("--junk", type=Path, help="the videos or their store, to demote blank shots")

    rerank = step("rerank", "Rerank by pseudo-relevance feedback.", False)
    rerank.add_argument("--data", type=Path, nargs="+", help="features, one for each modality")
    rerank.add_argument("--metadata", type=Path, help="a table with a shot or video column")
    rerank.add_argument("--text_column", default="text", help="its column of text (text)")
    rerank.add_argument("--method", help="mmprf (default) or spar")
    rerank.add_argument("--positives", type=int, help="pseudo-positives at first (10)")
    rerank.add_argument("--seed", type=int, help="for the pseudo-negatives (0)")

    for own in (train, fuse):
        meaning = "a shot without a judgement is a negative"
        own.add_argument("--unjudged_negative", action="store_true", help=meaning)
    for own in (fuse, rerank):
        own.add_argument("--scores", type=Path, nargs="+", required=True, help="folders of scores")
    for own in (predict, fuse, rerank):
        own.add_argument("--out", type=Path, required=True, help="a folder for the scores")
        own.add_argument("--run", type=Path, help="also write a TREC run; .xml for TRECVID's form")
        own.add_argument("--depth", type=int, default=2000, help="its shots for a concept (2000)")
