import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.special import expit, logit

import milsri_jax as ms
from milsri_jax import concepts
from milsri_jax.concepts import cleanup, fusion, reranking, scores


def values(scored):
    return np.asarray(scored.bags.features).T


def judged(**lists):
    rows = [(str(i), c, v) for c, own in lists.items() for i, v in enumerate(own)]
    return concepts.Judgements.from_rows(*zip(*rows, strict=True))


def test_fusion_worked_by_hand(as_scores):
    systems = [as_scores(a=[0.9, 0.4, 0.6, 0.1]), as_scores(a=[0.2, 0.9, 0.1, 0.5])]
    labels, fused = judged(a=[1, 1, 0, 0]), concepts.fuse(systems)
    assert_allclose(values(fused), [[0.55, 0.65, 0.35, 0.3]], rtol=1e-6)
    aps = [concepts.mean_ap(own, labels) for own in (*systems, fused)]
    assert_allclose(aps, [5 / 6, 5 / 6, 1])
    assert concepts.learn_weights(systems, labels) == {"a": [0.5, 0.5]}
    assert concepts.learn_weights(systems, judged(a=[0, 0, 0, 0])) == {"a": [0.5, 0.5]}


@pytest.mark.parametrize("count", [3, 6])
def test_learned_weights_find_the_one_good_system(count):
    rng = np.random.default_rng(0)
    positive, negative = rng.normal(size=(2, count, 300))
    positive[1] += 2
    assert fusion.best_weights(positive, negative)[1] > 0.6


def test_fusion_is_limited_to_chosen_and_to_shared_concepts(as_scores):
    systems = [as_scores(a=[1, 2], b=[1, 2], c=[1, 2]), as_scores(c=[5, 6], b=[5, 6])]
    assert values(concepts.fuse(systems)).tolist() == [[1, 2], [3, 4], [3, 4]]
    limited = concepts.fuse(systems, {"c": [0.75, 0.25]}, only=["c"])
    assert values(limited).tolist() == [[1, 2], [1, 2], [2, 3]]


def test_normalisations():
    found = {how: fusion.normalised(np.array([0.0, 4, 4, 0]), how) for how in fusion.NORMALISATIONS}
    expected = {"zscore": (-1, 1), "minmax": (0, 1), "rank": (0.25, 0.75), "sigmoid": expit([0, 4])}
    for how, pair in expected.items():
        assert_allclose(found[how][:2], pair)
        assert np.ptp(fusion.normalised(np.full(3, 0.1, "f4"), how)) == 0


def test_propagation_worked_by_hand(as_scores):
    start = as_scores(a=[logit(0.8)], b=[logit(0.2)], alone=[3])
    labels = judged(a=[1, 1, 0, 0], b=[1, 0, 0, 0], alone=[0, 0, 1, 1])
    found = expit(values(concepts.propagate(start, labels)))[:, 0]
    assert_allclose(found, [0.68, 0.32, expit(3)], rtol=1e-5)
    found = expit(values(concepts.propagate(start, labels, [("a", "b")])))[:, 0]
    assert_allclose(found[:2], [0.68, 0.68], rtol=1e-5)


def test_implications_follow_chains(as_scores):
    start = as_scores(dog=[50, 0], animal=[1, 1], being=[0, 2])
    found = concepts.propagate(start, implies=[("animal", "being"), ("dog", "animal")])
    assert_allclose(values(found), [[50, 0], [50, 1], [50, 2]], atol=1e-5)


def test_junk_sinks_in_its_own_order(as_scores):
    flat, half = (
        np.full((16, 16), 99, np.uint8),
        np.uint8(np.arange(256).reshape(16, 16) // 128 * 255),
    )
    assert [cleanup.is_junk(frame) for frame in (flat, half)] == [True, False]

    def jpeg(frame):
        Image.fromarray(frame).save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    start = as_scores(a=[9, 1, 8, -3])
    (found,) = values(
        concepts.demote_junk(start, start.replace(thumbnails=[jpeg(flat), jpeg(half)] * 2))
    )
    assert found.tolist() == [-4, 1, -5, -3]


def test_pseudo_labels_worked_by_hand():
    agreed = logit([[0.99, 0.7, 0.2], [0.3, 0.7, 0.6]]).sum(0)
    assert_allclose(agreed, [3.7478, 1.6946, -0.9808], atol=1e-4)
    assert reranking.pseudo_labels(agreed, 1, np.random.default_rng(0)).tolist() == [1, 0, -1]
    label, loss = reranking.cheaper_labels(np.array([[2], [-0.5]]))
    assert (label, loss, ms.self_paced.linear(loss, 1)) == (1, 0.75, 0.25)


@pytest.mark.slow
@pytest.mark.parametrize("method", reranking.METHODS)
@pytest.mark.parametrize("modality", ["features", "text"])
def test_reranking_brings_in_what_the_first_list_never_saw(as_scores, method, modality):
    rng, shown = np.random.default_rng(0), np.arange(600) < 60
    first = as_scores(a=2 * shown + rng.normal(size=600))
    x = rng.normal(size=(600, 8)) + shown[:, None]
    words = rng.choice(["news", "clip", "music", "home"], (600, 3)).tolist()
    given = {
        "features": [ms.Dataset(ms.Bags.from_packed(x, [1] * 600))],
        "text": [" ".join(own) + " Puppy" * int(s) for own, s in zip(words, shown, strict=True)],
    }
    reranked = concepts.rerank([first], method=method, **{modality: given[modality]})
    labels = judged(a=shown.astype(int))
    assert concepts.mean_ap(reranked, labels) > concepts.mean_ap(first, labels) + 0.1


def test_scores_on_disk_resume_and_leave_the_earlier_ones_whole(as_scores, tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "_VALUES_AT_ONCE", 2)
    like, asked = as_scores(a=[1, 2]), []
    concepts.fuse([like], out=tmp_path / "s")

    def compute(block):
        asked.append(block.start)
        if asked == [0, 1]:
            raise KeyboardInterrupt
        return np.full((2, 1), block.start)

    with pytest.raises(KeyboardInterrupt):
        scores.tabulate(like, list("xyz"), compute, tmp_path / "s", [], [like])
    assert ms.load(tmp_path / "s").feature_names == ("a",)
    scores.tabulate(like, list("xyz"), compute, tmp_path / "s", [], [like])
    assert asked == [0, 1, 1, 2]
    assert values(ms.load(tmp_path / "s")).tolist() == [[0, 0], [1, 1], [2, 2]]
    (tmp_path / "s/notes.txt").touch()
    with pytest.raises(ValueError, match=r"also holds notes\.txt"):
        concepts.fuse([like], out=tmp_path / "s")


def test_a_chain_of_steps_resumes_past_its_finished_ones(as_scores, tmp_path):
    start, done = as_scores(a=[1, 2]), []

    def times(factor):
        def step(last, out):
            last = last or start

            def compute(_):
                done.append(factor)
                if done == [2, 3]:
                    raise KeyboardInterrupt
                return factor * np.asarray(last.bags.features)

            return scores.tabulate(last, ["a"], compute, out, [factor], [last])

        return step

    steps = [times(2), times(3), times(5)]
    with pytest.raises(KeyboardInterrupt):
        scores.in_steps(steps, tmp_path / "s")
    assert values(scores.in_steps(steps, tmp_path / "s")).tolist() == [[30, 60]]
    assert done == [2, 3, 3, 5]
    assert [entry.name for entry in tmp_path.iterdir() if entry.is_dir()] == ["s"]


def test_a_refused_chain_leaves_no_scratch(as_scores, tmp_path):
    steps = [
        lambda _, out: concepts.fuse([as_scores(a=[1, 2])], out=out),
        lambda last, out: concepts.propagate(last, None, [("a", "unknown")], out=out),
    ]
    with pytest.raises(ValueError, match="unknown"):
        scores.in_steps(steps, tmp_path / "s")
    assert not [entry for entry in tmp_path.iterdir() if entry.is_dir()]


def test_weights_relatives_and_map_each_keep_to_their_part(as_scores):
    """The first system is right on validation, and the second elsewhere."""
    split = np.repeat(["train", "validation", "test"], [2, 2, 4])
    own = np.float32([-1, 1, 1, -1, -1, 1, -1, 1])
    first, second = (as_scores(a=s, b=own).replace(split=split) for s in (own, -3 * own))
    rows = [0, 2, 4, 6, 2, 4, 6, 1], list("aaaabbbb")
    judgements = concepts.Judgements.from_rows(*rows, 1)
    weights = concepts.learn_weights([first, second], judgements, unjudged_negative=True)
    assert weights["a"][0] > 3 * weights["a"][1]
    only_a = concepts.Judgements.from_rows(rows[0][:4], "a", 1)
    assert concepts.mean_ap(second, only_a, unjudged_negative=True) == 1
    negatives = concepts.Judgements.from_rows(
        [*rows[0], 3, 5], [*rows[1], *"aa"], [1] * 8 + [0] * 2
    )
    np.testing.assert_allclose(values(concepts.propagate(second, negatives)), values(second), 1e-5)
    assert values(concepts.propagate(second.replace(split=None), negatives))[0, 0] < 2.9
    with pytest.raises(ValueError, match="no validation part"):
        concepts.learn_weights([first.replace(split=np.repeat(["train", "test"], 4))], judgements)
