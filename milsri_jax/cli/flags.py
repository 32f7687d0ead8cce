"""The commands and their flags. Nothing slow is imported, so that `--help` answers at once."""

import argparse
import functools
from pathlib import Path
from typing import Any

from absl.flags import argparse_flags

from milsri_jax import __version__
from milsri_jax.cli import concept_flags


def _list_of(kind: Any) -> Any:
    def parse(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",")]

    parse.__name__ = f"list of {kind.__name__.replace('_', ' ').strip()}"
    return parse


def _one_or_several(text: str) -> str | list[str]:
    return _list_of(str)(text) if "," in text else text


def _count_or_all(text: str) -> int | str:
    return text if text == "all" else int(text)


def _shard(text: str) -> tuple[int, int]:
    try:
        index, count = map(int, text.split("/"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected i/n, such as 1/4, but got {text!r}") from None
    return index, count


SHOT_FLAGS = {
    "shots": (str, "adaptive (default): at cuts; fixed: windows; csv: PySceneDetect's scene list"),
    "max_seconds": (float, "longer shots are split; also the length of a fixed window"),
}
VIDEO_FLAGS = {
    "feature": (
        _one_or_several,
        "dinov2 (default), vgg16, sift_dense, sift_harris, csift_dense, csift_harris, idt or "
        "keyframes; extract takes several, as a,b",
    ),
    "weights": (Path, "a folder with the network's model.safetensors, in place of the download"),
    **SHOT_FLAGS,
    "scene_lists": (Path, "the folder with each video's NAME-Scenes.csv (beside the video)"),
    "keyframes": (int, "frames to describe each shot by (1)"),
    "pooling": (str, "of several keyframes' features: mean (default) or max"),
    "size": (_list_of(int), "keyframes: their height,width (112,112)"),
    "words": (int, "SIFT: the size of the codebook (4096)"),
    "gaussians": (int, "idt: the size of each mixture (256)"),
    "encoders": (Path, "SIFT, idt: an earlier extraction, whose encoders to use"),
    "tracks": (Path, "idt: a folder with the original program's NAME.txt or NAME.bin"),
    "track_layout": (str, "text (default), int32x436, int32x466, float32x436 or float32x466"),
}
COLUMN_FLAGS = {
    "bag_column": (str, "the column that names each row's video"),
    "label_column": (
        str,
        "the column with the video's label, or a,b,c with yes or no for each event",
    ),
    "ignore_columns": (_list_of(str), "columns to leave out"),
    "feature_columns": (_list_of(str), "columns that are features, though they look otherwise"),
}
TRAINING_FLAGS = {
    "method": (
        str,
        "milsri (default), sil, sparse_mil, smil, topk, mi_svm, witness_svm (MI-SVM), "
        "proportion_svm, attention or lstm",
    ),
    "search": (
        str,
        "default; paper: its grid, on unscaled features; none: only the given settings",
    ),
    "settings_from": (Path, "a model whose settings take the place of the search"),
    "folds": (int, "folds of the cross-validation (train: 5; evaluate: 10)"),
    "seed": (int, "for the folds, the kernel maps and the networks (0)"),
}
SETTING_FLAGS = {
    "kernel": (_list_of(str), "linear, rbf, rbf_fourier, intersection or chi2"),
    "scaling": (_list_of(str), "norm, columns or none"),
    "sharpness": (_list_of(float), "of the RBF kernel"),
    "C": (_list_of(float), "the cost of a unit of loss"),
    "lam": (_list_of(float), "shots with a smaller loss are selected"),
    "gamma": (_list_of(float), "the reward for spreading the selection over videos"),
    "p_pos": (_list_of(float), "the least share of a positive video to select"),
    "p_neg": (_list_of(float), "the least share of a negative video to select"),
    "rounds": (_list_of(int), "rounds of training; a network's epochs"),
    "top": (_list_of(_count_or_all), "a video scores the mean of this many best shots, or of all"),
    "k": (_list_of(float), "topk: the share (below 1) or the number of a video's shots to keep"),
    "C_p": (_list_of(float), "proportion_svm: the cost of missing the proportion"),
    "proportion": (_list_of(float), "proportion_svm: the positive share of a positive video"),
    "hidden": (_list_of(int), "attention, lstm: the network's width"),
    "learning_rate": (_list_of(float), "attention, lstm: Adam's"),
}
_FROM_VIDEOS = "from videos to features; a model or a store knows its own settings"


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse_flags.ArgumentParser(
        prog="milsri", description="Learns event detectors from videos that have one label each."
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.set_defaults(failed={})  # loading adds each video that it had to leave out, and why
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, data: bool = True, training: bool = False, under: Any = commands
    ) -> Any:
        name_at_top = name if under is commands else None
        own = under.add_parser(name, help=summary, description=summary, inherited_absl_flags=None)
        own.add_argument("--json", action="store_true", help="print one JSON object")
        groups: dict[str, dict[str, Any]] = {}
        if data:
            kinds = "a video, a folder of videos or of features, or a file of features"
            action = "append" if name_at_top == "predict" else "store"
            needed = name_at_top is not None or name != "train"  # concepts may train on images
            own.add_argument("--data", type=Path, required=needed, action=action, help=kinds)
            meaning = "of files for each video: which to join, such as rgb,flow"
            own.add_argument("--streams", type=_list_of(str), metavar="A,B", help=meaning)
            taken = {"shots"} if name_at_top == "predict" else set()  # there it names an output
            groups[_FROM_VIDEOS] = {f: v for f, v in VIDEO_FLAGS.items() if f not in taken}
            groups["columns of a text table, by name or by number from 1"] = COLUMN_FLAGS
        if data and name_at_top not in (None, "predict"):
            own.add_argument("--labels", type=Path, help="a table of each video's labels")
            own.add_argument("--positive", metavar="NAME", help="keep one event or class, or any")
            meaning = "use only this part of the data's split: train, validation, test, or all"
            own.add_argument("--split", metavar="PART", help=meaning)
        elif data or name == "extract":
            own.add_argument("--split", choices=["all"], help="disregard the data's split")
        if training:
            groups["training"] = TRAINING_FLAGS
            groups["settings: a value fixes one, and a,b,c is searched"] = SETTING_FLAGS
        for title, flags in groups.items():
            _add_group(own, title, flags)
        return own

    demo = command("demo", "Train, predict and evaluate on generated videos.", data=False)
    demo.add_argument("--out", type=Path, required=True, help="a folder for the results")
    command("inspect", "Say what was read.")
    train = command("train", "Choose settings, and fit a detector for each event.", training=True)
    train.add_argument("--out", type=Path, required=True, help="the model's folder")
    predict = command("predict", "Rank videos, each with the shot that decided.")
    several = (
        "a folder that train wrote; repeat it, with a --data for each, to average their scores"
    )
    predict.add_argument("--model", type=Path, required=True, action="append", help=several)
    predict.add_argument("--out", type=Path, required=True, help="a CSV of ranked videos")
    predict.add_argument("--shots", type=Path, help="a CSV of every shot's score")
    predict.add_argument("--segments", type=Path, help="a CSV of the intervals that show an event")
    evaluate = command("evaluate", "Cross-validate training, or test a model.", training=True)
    evaluate.add_argument("--model", type=Path, help="test this model on the data")
    evaluate.add_argument("--truth", type=Path, help="annotated intervals, to measure when")
    for own in (predict, evaluate):
        own.add_argument("--stride", type=float, metavar="N", help="frames per row of features")
    report = command("report", "Write a page that shows which shots decided.")
    report.add_argument("--model", type=Path, required=True, help="a folder that train wrote")
    report.add_argument("--out", type=Path, required=True, help="an HTML file")
    report.add_argument("--training_data", type=Path, help="the model's, to show its shots' kinds")
    shots = command("shots", "List a video's shots.", data=False)
    shots.add_argument("video", type=Path, metavar="VIDEO")
    _add_group(shots, "shots", SHOT_FLAGS | {"scene_list": (Path, "PySceneDetect's CSV")})
    extract = command("extract", "Store the shots and features of every video.", data=False)
    extract.add_argument("--videos", type=Path, required=True, help="a folder, or one video")
    extract.add_argument("--out", type=Path, required=True, help="the feature store's folder")
    extract.add_argument("--model", type=Path, help="use the settings of this model")
    extract.add_argument(
        "--labels", type=Path, help="encoders then spare its test videos or groups"
    )
    extract.add_argument("--shard", type=_shard, metavar="i/n", help="do only part i of n")
    _add_group(extract, _FROM_VIDEOS, VIDEO_FLAGS)
    trec = command("trec", "Score a run as NIST does.", data=False)
    trec.add_argument("--qrels", type=Path, required=True, help="judgements, plain or stratified")
    trec.add_argument("--run", type=Path, required=True, help="a TREC run, or TRECVID's .xml")
    trec.add_argument("--depth", type=int, metavar="N", help="the most items that a topic may rank")
    trec.add_argument("--level", type=int, metavar="N", help="the least relevant grade (1)")
    summary = "Index shots by concept: train, predict, fuse and rerank."
    concepts = commands.add_parser(
        "concepts", help=summary, description=summary, inherited_absl_flags=None
    )
    steps = concepts.add_subparsers(dest="step", required=True, metavar="STEP")
    concept_flags.add_steps(functools.partial(command, under=steps), _add_group)
    return parser.parse_args(argv[1:])


def _add_group(parser: argparse.ArgumentParser, title: str, flags: dict[str, Any]) -> None:
    group = parser.add_argument_group(title)
    for flag, (kind, meaning) in flags.items():
        group.add_argument(f"--{flag}", type=kind, metavar="X", help=meaning)
