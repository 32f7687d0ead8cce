import numpy as np
import pytest

import milsri_jax as ms
from milsri_jax.data import trec
from tests.cli.running import assert_refused, milsri, result_of

POOL = {"a": (1, 1), "b": (1, 0), "g": (1, 1), "c": (2, -1), "d": (2, 1), "e": (2, 0), "f": (2, -1)}
RUN = {"7": dict(zip("abcxde", range(6, 0, -1), strict=True))}


@pytest.fixture
def files(tmp_path):
    rows = POOL.items()
    (tmp_path / "strata").write_text("".join(f"7 0 {item} {s} {r}\n" for item, (s, r) in rows))
    (tmp_path / "plain").write_text("".join(f"7 0 {item} {r}\n" for item, (_, r) in rows))
    ms.write_run(RUN, tmp_path / "run")
    return tmp_path


def assert_measures(report, expected):
    assert {name: report[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_example_worked_by_hand(files):
    whole, cut = (ms.score_run(files / "strata", files / "run", depth) for depth in (None, 3))
    assert_measures(whole, {"infap": 0.483333, "infndcg": 0.616909, "ip@5": 0.599991, "p@5": 0.4})
    assert_measures(cut, {"infap": 0.333333, "infndcg": 0.469279})
    assert_measures(ms.score_run(files / "plain", files / "run"), {"infap": 0.5, "map": 0.466667})


def assert_as_nist(report, output, names):
    """Every line of NIST's `output` whose measure is among `names`."""
    rows = [line.split() for line in output.read_text().splitlines()]
    expected = {(row[1], names[row[0]]): row[2] for row in rows if row and row[0] in names}
    topics = report["topics"] | {"all": report | {"ap": report["map"]}}
    found = {
        (topic, name): f"{own[name]:.4f}"
        for topic, own in topics.items()
        for name in names.values()
    }
    assert found == expected


@pytest.mark.parametrize(("qrels", "level", "output"), [("test", 1, "aq"), ("rel_level", 2, "aql")])
def test_every_topic_matches_trec_eval(shared_data, qrels, level, output):
    folder = shared_data / "trec_eval"
    report = ms.score_run(folder / f"qrels.{qrels}", folder / "results.test", level=level)
    names = {"map": "ap", "infAP": "infap"} | {f"P_{k}": f"p@{k}" for k in (5, 10, 100, 1000)}
    assert_as_nist(report, folder / f"out.test.{output}", names)


def test_every_topic_matches_sample_eval(shared_data):
    folder = shared_data / "trecvid_avs"
    report = result_of(
        "trec", "--qrels", folder / "avs.qrels.main.tv21", "--run", folder / "test_run"
    )
    names = {"infAP": "infap", "infNDCG": "infndcg"} | {f"iP{k}": f"ip@{k}" for k in (5, 100, 1000)}
    assert_as_nist(report, folder / "test_run.sample_eval.out", names)


def test_a_topic_that_the_run_lacks_is_named(shared_data):
    with pytest.warns(UserWarning, match="run lacks: 302"):
        report = ms.score_run(
            *(shared_data / "trec_eval" / n for n in ("qrels.test", "results.trunc"))
        )
    assert list(report["topics"]) == ["301", "303"]


@pytest.mark.parametrize("name", ["run.txt", "run.XML"])
def test_a_written_run_keeps_its_order_and_its_names(tmp_path, name):
    rng = np.random.default_rng(0)
    items = ["007", "7", "<a&b>", "é", *(f"shot{i}_1" for i in range(40))]
    run = {
        t: dict(zip(items, np.float32(rng.integers(9, size=44) / 7), strict=True))
        for t in ("01", "1")
    }
    ms.write_run(run, tmp_path / name, depth=30, priority="1")
    read = trec.read_run(tmp_path / name)
    assert {t: trec.ranking(own) for t, own in read.items()} == {
        t: trec.ranking(own)[:30] for t, own in run.items()
    }
    with pytest.raises(ValueError, match="'two words'"):
        ms.write_run({"1": {"two words": 1}}, tmp_path / name)
    assert trec.read_run(tmp_path / name) == read


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("run", "7 Q0 a 1 1 t\n\n7 Q0 a 2 0 t", "line 3 repeats 'a'"),
        ("run", "7 Q0 a 1 nan t", "the score 'nan'"),
        ("run", "7,Q0,a,1,1,t", "line 1 has 1 fields"),
        ("run", "8 Q0 a 1 1 t", "share no topic"),
        ("run", "", "ranks no items"),
        ("plain", "7 0 a 1\n7 0 b 1 1", "line 2 has 5 fields"),
        ("plain", "7 0 a yes", "the relevance 'yes'"),
    ],
)
def test_a_bad_file_gets_one_line(files, name, text, cause):
    (files / name).write_text(text)
    assert_refused(milsri("trec", "--qrels", files / "plain", "--run", files / "run"), cause)
