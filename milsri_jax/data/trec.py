"""TREC runs and judgements as text, and TRECVID's XML runs. Identifiers stay strings."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from milsri_jax.data import files

Run = dict[str, dict[str, float]]
"""Each topic's items and their scores."""

_RUN = "topic Q0 item rank score tag"
_QRELS = {4: "topic 0 item relevance", 5: "topic 0 item stratum relevance"}
_XML_TOPIC = "videoFeatureExtractionFeatureResult"


class Qrels(NamedTuple):
    topics: dict[str, dict[str, tuple[int, str]]]  # each pooled item's grade and stratum
    stratified: bool


def ranking(scores: Mapping[str, float]) -> list[str]:
    """NIST's order: by score, and then by identifier, both downward."""
    return sorted(scores, key=lambda item: (scores[item], item), reverse=True)


def read_run(path: Path) -> Run:
    """A text run, whose rank column is ignored, or an `.xml` one, whose `seqNum` is its order."""
    run: Run = {}
    for place, topic, item, score in (_xml_rows if _is_xml(path) else _text_rows)(path):
        _add(run.setdefault(topic, {}), item, score, place)
    if not run:
        raise ValueError("it ranks no items.")
    return run


def read_qrels(path: Path) -> Qrels:
    topics: dict[str, dict[str, tuple[int, str]]] = {}
    width = 0
    for place, fields in _lines(path):
        width = width or len(fields)
        if len(fields) != width or width not in _QRELS:
            layouts = _QRELS.get(width, "` or `".join(_QRELS.values()))
            raise ValueError(f"{place} has {len(fields)} fields; expected `{layouts}`.")
        grade = _number(fields[-1], "relevance", place)
        if grade % 1:
            raise ValueError(f"{place} has the relevance {fields[-1]!r}; expected a whole number.")
        judged = int(grade), fields[3] if width == 5 else ""
        _add(topics.setdefault(fields[0], {}), fields[2], judged, place)
    if not topics:
        raise ValueError("it holds no judgements.")
    return Qrels(topics, width == 5)


def claim_run(path: Path) -> None:
    """Raises if writing to `path` would destroy anything but a run that milsri wrote."""
    files.claim(
        path, "a file", lambda head: b'sysId="milsri"' in head or head.split()[5:6] == [b"milsri"]
    )


def write_run(
    run: Mapping[str, Mapping[str, float]],
    path: str | Path,
    tag: str = "milsri",
    depth: int = 2000,
    **attributes: str,
) -> None:
    """Writes each topic's `depth` best items: as text, or for an `.xml` path in TRECVID's form.

    The XML run gets `tag` as its `sysId`, and `attributes` such as `trType` and `priority`.
    """
    path = Path(path)
    for topic, scores in run.items():
        for name in (tag, topic, *scores):
            if name.split() != [name] or not name.isprintable():
                raise ValueError(f"A run cannot hold the name {name!r}, which is not one word.")
        if not all(map(math.isfinite, scores.values())):
            raise ValueError(f"Topic {topic!r} has a score that is not finite.")
    ranked = {topic: ranking(scores)[:depth] for topic, scores in run.items()}
    with files.replacing(path) as draft:
        if _is_xml(path):
            _as_xml(ranked, {"sysId": tag} | attributes).write(draft, "utf-8", True)
            return
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(
                f"{topic} Q0 {item} {rank} {float(run[topic][item])!r} {tag}\n"
                for topic, items in ranked.items()
                for rank, item in enumerate(items, 1)
            )


def _as_xml(ranked: dict[str, list[str]], attributes: dict[str, str]) -> ElementTree.ElementTree:
    root = ElementTree.Element("videoFeatureExtractionResults")
    result = ElementTree.SubElement(root, "videoFeatureExtractionRunResult", attributes)
    for topic, items in ranked.items():
        parent = ElementTree.SubElement(result, _XML_TOPIC, fNum=topic)
        for rank, item in enumerate(items, 1):
            ElementTree.SubElement(parent, "item", seqNum=str(rank), shotId=item)
    ElementTree.indent(root)
    return ElementTree.ElementTree(root)


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if (fields := line.split()) and not fields[0].startswith("#"):
                yield f"line {number}", fields


def _text_rows(path: Path) -> Iterator[tuple[str, str, str, float]]:
    for place, fields in _lines(path):
        if len(fields) < 6:
            raise ValueError(f"{place} has {len(fields)} fields; expected `{_RUN}`, with spaces.")
        yield place, fields[0], fields[2], _number(fields[4], "score", place)


def _xml_rows(path: Path) -> Iterator[tuple[str, str, str, float]]:
    try:
        for topic in ElementTree.parse(path).iter(_XML_TOPIC):
            name = topic.attrib["fNum"].strip()
            for item in topic.iter("item"):
                rank = _number(item.attrib["seqNum"], "seqNum", f"topic {name}")
                yield f"topic {name}", name, item.attrib["shotId"].strip(), -rank
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not XML: {error}.") from None
    except KeyError as error:
        raise ValueError(f"an element lacks its {error} attribute.") from None


def _number(text: str, name: str, place: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{place} has the {name} {text!r}; expected a finite number.")
    return value


def _add[Value](items: dict[str, Value], item: str, value: Value, place: str) -> None:
    if item in items:
        raise ValueError(f"{place} repeats {item!r} within its topic.")
    items[item] = value
