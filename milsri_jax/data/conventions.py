"""The label files of CCV, TRECVID MED, UCF-Crime and XD-Violence, as plain tables."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from milsri_jax.data import columns, labels, tables, video_names
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.frame_tables import FrameTable

_UCF_CLASSES = (
    "Abuse|Arrest|Arson|Assault|Burglary|Explosion|Fighting|RoadAccidents|Robbery|Shooting|"
    "Shoplifting|Stealing|Vandalism|Normal"
)
_UCF_NAME = re.compile(rf"(?:^|[/\\])({_UCF_CLASSES})(?:_Videos)?_?\d+_x264[^/\\]*$", re.IGNORECASE)
_XD_EVENTS = {"A": "normal", "B1": "fighting", "B2": "shooting", "B4": "riot", "B5": "abuse"}
_XD_EVENTS |= {"B6": "car_accident", "G": "explosion"}
_XD_CODES = r"(?:A|G|B[12456])(?:-(?:0|G|B[12456]))*"
_XD_NAME = re.compile(rf"_label_({_XD_CODES})(?![^\W_])")
_CCV_FILE = re.compile(r"(train|test)(Label|VidID)\.txt", re.IGNORECASE)
_MED_HITS = ("positive", "y")
_MED_MISSES = ("miss", "near_miss", "related", "not_sure", "negative", "n")
_LISTS = (".txt", ".list", ".lst", ".csv", ".tsv", "")
_SAMPLE_LINES = 50


def read(path: Path, ids: Sequence[str]) -> tuple[tables.AnyTable, bool]:
    """The file's table, and whether it followed a convention. `ids` are those of the data."""
    if _CCV_FILE.fullmatch(path.name):
        return FrameTable(_ccv(path)), True
    if path.suffix.lower() in _LISTS and _is_list(_lines(path, _SAMPLE_LINES)):
        return FrameTable(_list(path)), True
    table = tables.sniff(path)
    keys = [columns.key(cell) for cell in table.sample[0]]
    if {"clipid", "eventid", "instancetype"} <= set(keys) or {"trialid", "targ"} <= set(keys):
        frame = table.read(True, range(table.width)).set_axis(keys, axis=1)
        return FrameTable(_med(frame, path, ids)), True
    if keys == ["path", "label"] and all(_XD_NAME.search(row[0]) for row in table.sample[1:]):
        frame = table.read(True, (0, 1))
        if frame[1].str.fullmatch(_XD_CODES).all():
            tagged = pd.DataFrame({"video": frame[0], "label": frame[1].map(_xd_tags)})
            return FrameTable(tagged), True
    return table, False


def label_by_name(data: Dataset) -> Dataset:
    """With labels, if all the videos are named as in UCF-Crime or XD-Violence."""
    if not all(map(_in_name, data.ids)):
        return data
    values, events = labels.from_tags([labels.tags(_in_name(own)) for own in data.ids], data.ids)
    return data.replace(labels=values, events=events, use=None)


def _in_name(video: str) -> str:
    if found := _XD_NAME.search(video):
        return _xd_tags(found[1])
    return found[1] if (found := _UCF_NAME.search(video)) else ""


def _xd_tags(codes: str) -> str:
    return ";".join(_XD_EVENTS[code] for code in codes.split("-") if code != "0")


def _lines(path: Path, most: int | None = None) -> list[str]:
    with path.open(encoding="utf-8-sig") as file:
        return list(itertools.islice(filter(None, map(str.strip, file)), most))


def _beside(path: Path, name: str) -> Path | None:
    return next((own for own in path.parent.iterdir() if own.name.lower() == name.lower()), None)


def _listed_name(line: str) -> str:
    """Without what annotation files put after it: perhaps a class, and pairs of frame numbers."""
    return re.sub(r"(\s+[A-Za-z]+)?(\s+(-1\s+-1|\d+\s+(?![01]\b)\d+))+$", "", line)


def _is_list(lines: list[str]) -> bool:
    names = [_listed_name(line) for line in lines]
    alone = not any(re.search(r"[,;|\t]|\s\S+$", re.split(r"[/\\]", name)[-1]) for name in names)
    return bool(names) and alone and all(_in_name(name) or "/" in name for name in names)


def _list(path: Path) -> pd.DataFrame:
    """Names that say their class, or lie in its folder. A Train list brings its Test list."""
    files = {"": path}
    if found := re.fullmatch(r"(.*)(?:train|test)(.*)", path.name, re.IGNORECASE):
        pair = {part: _beside(path, found[1] + part + found[2]) for part in ("train", "test")}
        files = {part: own for part, own in pair.items() if own}
    rows = [(_listed_name(line), part) for part, file in files.items() for line in _lines(file)]
    frame = pd.DataFrame(rows, columns=["video", "split"])
    frame["label"] = frame["video"].map(_in_name)
    if not frame["label"].all():
        frame["label"] = frame["video"].str.split("/").str[-2]
        if frame["label"].nunique() < 2:
            raise ValueError("it lists videos, but not their labels. Add a column of labels.")
    return frame


def _ccv(path: Path) -> pd.DataFrame:
    """Ids and rows of 0 and 1 that go together line by line, for training and for test."""
    parts, named = [], _beside(path, "categoryName.txt")
    for part in ("train", "test"):
        ids, marks = (_beside(path, f"{part}{kind}.txt") for kind in ("VidID", "Label"))
        if ids and marks:
            videos, rows = _lines(ids), [re.split(r"[\s,;]+", line) for line in _lines(marks)]
            if not rows:
                raise ValueError(f"{marks.name} is empty.")
            events = _lines(named) if named else [f"event_{e}" for e in range(len(rows[0]))]
            if len(videos) != len(rows) or set(map(len, rows)) != {len(events)}:
                raise ValueError(
                    f"{marks.name} needs a line of {len(events)} values for each of the "
                    f"{len(videos):,} lines of {ids.name}."
                )
            parts.append(pd.DataFrame(rows, columns=events).assign(video=videos, split=part))
    if not parts:
        raise ValueError("CCV's labels need both `...Label.txt` and `...VidID.txt` in one folder.")
    return pd.concat(parts)


def _med(frame: pd.DataFrame, path: Path, ids: Sequence[str]) -> pd.DataFrame:
    """Only a hit is positive, as in NIST's scoring: near misses and related clips are not."""
    if "trialid" in frame:
        trial = frame["trialid"].str.rpartition(".")
        clips, events, kinds = trial[0], trial[2], frame["targ"]
    else:
        clips, events, kinds = frame["clipid"], frame["eventid"], frame["instancetype"]
    kinds = kinds.map({kind: labels.spelling(kind) for kind in kinds.unique()})
    if (odd := ~kinds.isin(_MED_HITS + _MED_MISSES)).any():
        raise ValueError(
            f"line {odd.idxmax()} has {kinds[odd.idxmax()]!r}, neither a hit nor a miss."
        )
    hits = events.where(kinds.isin(_MED_HITS) & (events.str.upper() != "NULL"), "")
    tags = hits.groupby(clips).agg(lambda own: ";".join(sorted(set(own) - {""})) or "none")
    listing = _beside(path, re.sub("(?i)JudgementMD", "ClipMD", path.name))
    if listing and listing.name != path.name:  # background clips need no judgement
        everything = tables.read_columns(listing, [("clipid",)], header_needed=True)[0]
        tags = tags.reindex(tags.index.union(everything.unique()), fill_value="none")
    if any(video_names.stem(video).startswith("hvc") for video in ids):
        tags.index = "HVC" + tags.index.str.removeprefix("HVC")
    return pd.DataFrame({"video": tags.index, "label": tags.to_numpy()})
