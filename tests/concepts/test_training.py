import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import milsri_jax as ms
from milsri_jax import concepts
from milsri_jax.concepts import learners
from milsri_jax.concepts.training import METHODS
from milsri_jax.core.rows import unscaled
from milsri_jax.data import packed
from milsri_jax.data.judgements import signs_of
from milsri_jax.methods import gram
from tests.cli.running import assert_refused, milsri, result_of

NAMES = np.array(["Car", "Dog", "Sky"])


def shots(seed, dim=8, videos=120):
    """Five shots a video, and rows that judge the positives. A video with a dog is positive."""
    rng = np.random.default_rng(seed)
    shown = rng.random((5 * videos, 3)) < 0.08
    x = rng.normal(size=(5 * videos, dim)) * (8 / dim) ** 0.5 + 4 * shown @ np.eye(3, dim) + 7
    labels, ids = shown[:, 1].reshape(-1, 5).any(1), [f"shot{v}" for v in range(videos)]
    data = ms.Dataset(ms.Bags.from_packed(x, [5] * videos), labels, ids=ids)
    row, concept = np.nonzero(shown)
    rows = {"shot": concepts.shot_ids(data)[row], "concept": NAMES[concept], "judgement": 1}
    return data, pd.DataFrame(rows)


def judged(rows):
    return concepts.Judgements.from_rows(*rows.to_numpy().T)


@pytest.mark.parametrize(
    "options",
    [
        {},
        *(pytest.param({"method": m}, marks=pytest.mark.slow) for m in METHODS[1:]),
        *(pytest.param({"scheme": s}, marks=pytest.mark.slow) for s in ms.self_paced.SCHEMES[1:]),
        pytest.param({"kernel": "rbf", "holdout": 0}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_each_method_ranks_new_shots_and_is_saved(options, tmp_path):
    (data, rows), (new, truth) = shots(0), shots(1)
    indexer = concepts.train(data, judged(rows), unjudged_negative=True, **options)
    found = indexer.predict(new)
    assert concepts.mean_ap(found, judged(truth), unjudged_negative=True) > 0.85
    assert np.mean(np.asarray(found.bags.features) > 0) == pytest.approx(0.08, abs=0.03)
    indexer.save(tmp_path / "model")
    again = concepts.Indexer.load(tmp_path / "model").predict(new, tmp_path / "scores")
    assert again.feature_names == tuple(NAMES)
    assert_allclose(again.bags.features, found.bags.features)


@pytest.mark.slow
def test_the_gram_path_gives_the_same_detectors(monkeypatch):
    (data, rows), (new, _) = shots(0, 4100, 30), shots(1, 4100, 30)

    def scores():
        options = {"method": "svm", "unjudged_negative": True, "tol": 1e-5}
        return np.asarray(concepts.train(data, judged(rows), **options).predict(new).bags.features)

    through_gram = scores()
    monkeypatch.setattr(gram, "MAX_ROWS", 0)
    assert_allclose(through_gram, scores(), atol=0.1)


@pytest.mark.slow
def test_a_killed_run_skips_its_finished_concepts(tmp_path, monkeypatch):
    (data, rows), learned, svm = shots(0), [], learners.svm
    monkeypatch.setattr(learners, "svm", lambda *args: learned.append(1) or svm(*args))
    options = {"method": "svm", "unjudged_negative": True, "resume_folder": tmp_path}
    whole = concepts.train(data, judged(rows), **options)
    next(tmp_path.iterdir()).unlink()
    assert_allclose(concepts.train(data, judged(rows), **options).w, whole.w, atol=0.05)
    assert len(learned) == 4


def test_an_unjudged_shot_is_no_negative_unless_asked():
    data, rows = shots(0)
    with pytest.raises(ValueError, match=r"'Car' has no negative shot.*--unjudged_negative"):
        concepts.train(data, judged(rows))
    table = concepts.Judgements.from_rows(["shot0_1", "shot0_2", "shot0_3"], ["a"] * 3, [1, 0, -1])
    assert signs_of(table.on(data), 0, False)[:4].tolist() == [1, -1, 0, 0]
    assert signs_of(table.on(data), 0, True)[:4].tolist() == [1, -1, 0, -1]


@pytest.mark.parametrize(
    "text",
    [
        "007,Dog,1\n7,Dog,0\n",
        "\ufeffMine\r\n\r\nLabel;Concept;Shot ID\r\nP;Dog;007\r\n\r\nn; dog ;7\r\nP;Dog;007\r\n",
    ],
)
def test_judgements_as_people_save_them(tmp_path, text):
    (tmp_path / "j.csv").write_text(text, "utf-8")
    read = concepts.Judgements.read(tmp_path / "j.csv")
    assert (list(read.shots), read.concepts) == (["007", "7"], ("Dog",))
    assert read.table.toarray().tolist() == [[1], [-1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,Dog,1\na,Dog,0", "'a' has two different judgements"),
        ("a,Dog,1\nb,Dog,maybe", "'b, Dog, maybe' is not 1"),
        ("a,Dog,1\nb,Dog,-1", "Write 0 for a negative"),
        ("shot,concept\na,Dog", "needs the columns shot, concept, judgement"),
    ],
)
def test_bad_judgements_are_named(tmp_path, text, cause):
    (tmp_path / "j.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        concepts.Judgements.read(tmp_path / "j.csv")


@pytest.mark.slow
def test_the_commands_go_from_judgements_to_a_scored_run_and_an_event(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("train", 0), ("new", 1)):
        data, rows = shots(seed)
        np.savez(f"{name}.npz", **packed.arrays_of(data))
        rows.to_csv(f"{name}.csv", index=False)
    (tmp_path / "qrels").write_text("".join(f"{c} 0 {s} 1\n" for s, c, _ in rows.to_numpy()))
    (tmp_path / "rules.csv").write_text("concept,implies\nCar,Sky\n")
    pd.DataFrame(
        {"video": data.ids, "Text": np.where(data.labels[:, 0], "my dog", "my day")}
    ).to_csv("meta.csv", index=False)
    pd.DataFrame({"video": data.ids, "label": data.labels[:, 0] * 1}).to_csv("dog.csv", index=False)

    def step(words):
        return result_of("concepts", *words.split())

    trained = step("train --data train.npz --labels train.csv --unjudged_negative --out model")
    assert trained["concepts"]["Dog"]["validation_ap"] > 0.8
    assert (
        step("predict --model model --data new.npz --labels dog.csv --out a --run a.txt")["shots"]
        == 600
    )
    step("rerank --scores a --data new.npz --metadata meta.csv --out b --run b.xml")
    learned = "--validation a b --validation_labels new.csv --unjudged_negative"
    step(f"fuse --scores a b {learned} --related train.csv --implies rules.csv --out c --run c.txt")
    for run in ("a.txt", "b.xml", "c.txt"):
        assert result_of("trec", "--qrels", "qrels", "--run", run)["topics"]["Dog"]["ap"] > 0.85
    assert (
        "positive" in result_of("train", "--data", "c", "--out", "e", "--search", "none")["events"]
    )
    for flags in (("--out", "model"), ("--out", "d", "--run", "qrels")):
        assert_refused(milsri("concepts", "fuse", "--scores", "a", *flags), "left as it is")


def test_only_a_splits_training_part_is_learned_from(tmp_path):
    data, rows = shots(0)
    split = np.resize(["train", "test", "train", "validation"], len(data.ids))
    others = np.repeat(split != "train", 5)
    moved = ms.Bags.from_packed(data.bags.features + 9 * others[:, None], data.bags.lengths)
    theirs = rows["shot"].isin(concepts.shot_ids(data)[others])
    changed = rows.assign(concept=rows["concept"].mask(theirs, "Car")).drop_duplicates()
    options = {"method": "svm", "unjudged_negative": True}
    first = concepts.train(data.replace(split=split), judged(rows), **options)
    second = concepts.train(data.replace(split=split, bags=moved), judged(changed), **options)
    for name in ("w", "b", "threshold", "validation_ap"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))

    np.savez(tmp_path / "d.npz", **packed.arrays_of(data.replace(split=split)))
    rows[theirs].to_csv(tmp_path / "j.csv", index=False)
    flags = ["--data", tmp_path / "d.npz", "--labels", tmp_path / "j.csv", "--out", tmp_path / "m"]
    flags += ["--unjudged_negative", "--method", "svm"]
    assert_refused(milsri("concepts", "train", *flags), "training part")
    assert list(result_of("concepts", "train", *flags, "--split", "all")["concepts"]) == [*NAMES]

    np.savez(tmp_path / "d.npz", **packed.arrays_of(data))
    pd.DataFrame({"video": data.ids, "split": split}).to_csv(tmp_path / "v.csv", index=False)
    refused = milsri("concepts", "train", *flags, "--video_table", tmp_path / "v.csv")
    assert_refused(refused, "training part")
    rows.assign(split="test").to_csv(tmp_path / "j.csv", index=False)
    assert_refused(milsri("concepts", "train", *flags), "--video_table")


def test_the_factor_has_the_dot_products_of_the_wide_rows(monkeypatch):
    monkeypatch.setattr(gram, "_BAND", 16)
    monkeypatch.setattr(gram, "_COLUMNS_AT_ONCE", 40)
    x = np.random.default_rng(0).standard_normal((37, 101), np.float32)
    factor = np.asarray(gram.narrowed(unscaled(jnp.asarray(x), x[0] / 2)).rows.x)
    assert factor.shape == (37, 37)
    assert_allclose(factor @ factor.T, (x - x[0] / 2) @ (x - x[0] / 2).T, atol=1e-3)
