"""Most fits here are on 24 x 10 x 4 padded bags, so that they share one compilation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import milsri_jax as ms
from milsri_jax.methods.milsri import RULE, make_lane
from tests.references import algorithm_1, selection_cost

SHAPE = VIDEOS, SHOTS, DIM = 24, 10, 4
LABELS = np.where(np.arange(VIDEOS) % 3 == 0, 1, -1)
TIGHT = 1e-5


def videos(seed, shortest=3):
    """Noise, and an event in about half the shots of each positive video."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, SHOTS + 1, VIDEOS)
    return [
        np.float32(rng.normal(size=(n, DIM)) + 1.5 * (rng.random((n, 1)) < 0.6 * label))
        for n, label in zip(lengths, LABELS, strict=True)
    ]


def pad(listed, fill=np.nan):
    """Features and mask in the shared shape. Each missing video gets one shot of zeros."""
    features, mask = np.full(SHAPE, fill, np.float32), np.zeros(SHAPE[:2], bool)
    for v, bag in enumerate([*listed, *np.zeros((VIDEOS - len(listed), 1, DIM))]):
        features[v, : len(bag)] = np.pad(bag, ((0, 0), (0, DIM - bag.shape[1])))
        mask[v, : len(bag)] = True
    return features, mask


def fit_listed(listed, labels=LABELS, tol=TIGHT, **settings):
    """`ms.fit` on a list of videos, with `selected` and `kinds` for their real shots only."""
    features, mask = pad(listed)
    settings.setdefault("use", np.arange(VIDEOS) < len(listed))
    labels = np.pad(labels, (0, VIDEOS - len(labels)))
    fit = jax.device_get(ms.fit(ms.Bags.from_padded(features, mask), labels, tol=tol, **settings))
    real = np.flatnonzero(mask[: len(listed)])
    return fit._replace(selected=fit.selected[real], kinds=fit.kinds[real])


def part(fit, index):
    return jax.tree.map(lambda field: np.asarray(field)[index], fit)


def losses_of(fit, listed):
    signed = zip(listed, LABELS, strict=True)
    return [np.maximum(1 - y * (bag.astype(float) @ fit.w + fit.b), 0) for bag, y in signed]


def assert_same_model(first, second):
    assert_allclose(first.w, second.w, atol=0.01)
    assert_allclose(first.b, second.b, atol=0.01)


def assert_matches(fit, expected):
    assert fit.converged
    assert_array_equal(fit.selected, expected.selected)
    assert fit.history.selected_count[: fit.rounds].tolist() == expected.counts
    assert_allclose(fit.history.objective[: fit.rounds], expected.objectives, rtol=2e-3, atol=0.01)
    assert_same_model(fit, expected)


LISTED = videos(0)
BY_HAND = list(np.array([[2, 3, -2], [1, 4, -1], [-2, -3, 2], [-1, -4, 1]])[..., None])


def test_four_videos_give_the_rounds_worked_by_hand():
    fit = fit_listed(BY_HAND, [1, 1, -1, -1], lam=0.8)
    assert_allclose([fit.w[0], fit.b], [1, 0], atol=1e-3)
    assert fit.selected.tolist() == [1, 1, 0] * 4
    assert (fit.rounds, fit.stop_reason) == (2, ms.StopReason.REPEATED)
    assert_allclose(fit.history.objective[:2], [-4.910130, -6.465685], atol=1e-3)


def test_four_videos_give_the_first_model_worked_by_hand():
    fit = fit_listed(BY_HAND, [1, 1, -1, -1], lam=0.8, min_change=100)
    assert_allclose([fit.w[0], fit.b], [1 / 3, 0], atol=1e-3)
    assert fit.selected.tolist() == [1, 1, 0] * 4
    assert (fit.rounds, fit.stop_reason) == (1, ms.StopReason.SETTLED)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 0.1, "lam": 0.5, "gamma": 0},
        {"C": 10, "lam": 0.05, "gamma": 1, "p_pos": 0.6, "p_neg": 0.9},
        {"lam": 1e-5, "gamma": 1e-5, "p_pos": 0.3},
        {"lam": 0.3, "p_pos": np.arange(VIDEOS) % 10 / 10, "p_neg": 1},
        {"min_change": 5},
    ],
)
def test_fit_equals_algorithm_1_around_libsvm(seed, settings):
    listed, settings = videos(seed), {"min_change": 0} | settings
    assert_matches(fit_listed(listed, **settings), algorithm_1(listed, LABELS, **settings))


@pytest.mark.parametrize("seed", range(4))
def test_the_selection_settles_at_the_smallest_lam(seed):
    listed = videos(seed)
    fit = fit_listed(listed, lam=1e-5, gamma=1e-5, min_change=0, tol=1e-3)
    assert fit.stop_reason == ms.StopReason.REPEATED
    expected = algorithm_1(listed, LABELS, lam=1e-5, gamma=1e-5)
    assert fit.rounds <= len(expected.counts) + 1
    # The shots on the margin are not lost to the solver's error; one next to it may go either way.
    assert fit.selected.sum() >= expected.counts[-1] - 1


@pytest.mark.slow
def test_the_selection_settles_at_the_smallest_lam_with_many_shots_on_the_margin():
    rng = np.random.default_rng(0)
    labels, x = np.arange(200) < 20, rng.normal(size=(200, 10, 200)) / 200**0.5
    x[labels, :3, :10] += 0.15
    fit = ms.fit(ms.Bags.from_list(x), labels, C=10, lam=1e-5, gamma=1e-5, min_change=0)
    assert fit.stop_reason == ms.StopReason.REPEATED
    expected = algorithm_1(list(x), labels, C=10, lam=1e-5, gamma=1e-5)
    assert fit.rounds <= len(expected.counts) + 1
    assert_allclose(np.sum(fit.selected), expected.counts[-1], rtol=0.005)


def test_a_large_lam_keeps_every_shot_and_gives_the_plain_svm():
    fit = fit_listed(LISTED, lam=100)
    assert fit.selected.all()
    assert (fit.rounds, fit.stop_reason) == (1, ms.StopReason.REPEATED)
    assert_matches(fit, algorithm_1(LISTED, LABELS, lam=100))


def test_history_holds_each_round_and_then_blanks():
    fit = fit_listed(LISTED, C=2, lam=0.2, gamma=0.3, min_change=0)
    (objective, count, gap), rounds = fit.history, fit.rounds
    assert 2 < rounds < len(gap) == 50
    assert np.all(np.diff(objective[:rounds]) <= 1e-3)
    assert np.all((gap[:rounds] >= 0) & (gap[:rounds] <= TIGHT))
    assert np.isnan([objective[rounds:], gap[rounds:]]).all()
    assert not count[rounds:].any()

    assert count[rounds - 1] == fit.selected.sum()
    chosen = np.split(fit.selected, np.cumsum([len(bag) for bag in LISTED])[:-1])
    per_bag = zip(losses_of(fit, LISTED), chosen, strict=True)
    cost = sum(selection_cost(*bag, 0.2, 0.3) for bag in per_bag)
    assert_allclose(objective[rounds - 1], fit.w @ fit.w / 2 + 2 * cost, rtol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_by_default_rounds_end_at_a_change_under_half_a_percent(seed):
    listed = videos(seed, shortest=SHOTS)  # 240 shots, of which 0.5% rounds up to 2
    assert_matches(fit_listed(listed), algorithm_1(listed, LABELS, min_change=2))


def test_the_default_change_counts_the_shots_in_use_and_is_at_most_100():
    bags, step = ms.Bags.from_packed(np.zeros((30_000, 1)), [100] * 300), jax.jit(RULE.step)

    def done(used, change):
        signs, _, settings = make_lane(np.int8(np.arange(300) < used), np.float32)
        return bool(step(bags, signs, settings, 100 * used + change, np.ones(30_000)).done)

    assert [done(10, change) for change in (-5, -4, 4, 5)] == [False, True, True, False]
    assert [done(300, change) for change in (99, 100)] == [True, False]


def test_losing_a_class_ends_the_rounds_with_the_last_model():
    fit = fit_listed(LISTED, lam=0, gamma=0, p_pos=0)
    assert (fit.rounds, fit.stop_reason) == (1, ms.StopReason.LOST_CLASS)
    assert_same_model(fit, algorithm_1(LISTED, LABELS, lam=100))


def test_kinds_follow_the_final_losses():
    fit = fit_listed(LISTED, lam=0.3, p_pos=0.5)
    losses = np.concatenate(losses_of(fit, LISTED))
    kinds = ms.ShotKind.RELIABLE, ms.ShotKind.AMBIGUOUS, ms.ShotKind.NOISY
    assert_array_equal(fit.kinds, np.select([losses <= 0.3, losses <= 1, losses > 1], kinds))
    assert set(fit.kinds) == set(kinds)


def test_padding_changes_nothing_wherever_it_lies_and_whatever_it_holds():
    features, mask = pad(LISTED, fill=np.inf)
    holes = np.random.default_rng(0).permuted(mask, axis=1)
    scattered = np.full(SHAPE, 1e30, np.float32)
    scattered[holes] = features[mask]
    fit = jax.device_get(ms.fit(ms.Bags.from_padded(scattered, holes), LABELS, tol=TIGHT))
    expected = fit_listed(LISTED)
    assert_same_model(fit, expected)
    assert_array_equal(fit.selected[holes.ravel()], expected.selected)
    assert not fit.selected[~holes.ravel()].any()
    assert_array_equal(fit.kinds == ms.ShotKind.UNUSED, ~holes.ravel())


def test_bag_and_shot_order_change_nothing():
    fit = fit_listed(LISTED)
    backward = fit_listed([bag[::-1] for bag in LISTED[::-1]], LABELS[::-1])
    assert_same_model(fit, backward)
    assert_array_equal(fit.selected, backward.selected[::-1])


@pytest.mark.parametrize("labels", [LABELS > 0, np.uint8(LABELS > 0), 0.5 * LABELS])
def test_label_spelling_changes_nothing(labels):
    jax.tree.map(assert_array_equal, fit_listed(LISTED, labels), fit_listed(LISTED))


def test_a_video_left_out_equals_its_removal():
    use = np.arange(VIDEOS) % 4 > 0
    fit = fit_listed([x if u else x + 1e6 for x, u in zip(LISTED, use, strict=True)], use=use)
    used = use.repeat([len(bag) for bag in LISTED])
    kept = [LISTED[v] for v in np.flatnonzero(use)]
    expected = algorithm_1(kept, LABELS[use], min_change=1)
    assert_matches(fit._replace(selected=fit.selected[used]), expected)
    assert not fit.selected[~used].any()
    assert_array_equal(fit.kinds == ms.ShotKind.UNUSED, ~used)


@pytest.mark.parametrize("use_per_event", [False, True])
def test_several_events_on_packed_bags_equal_separate_padded_fits(use_per_event):
    # Each event must be learnable: at w = 0 all losses tie, and rounding picks the shots.
    third = [1 if bag[:, 0].mean() > 0.3 else -1 for bag in LISTED]
    labels = np.stack([LABELS, -LABELS, third], 1)
    use = (np.arange(VIDEOS)[:, None] + np.arange(3) * use_per_event) % 7 > 0
    bags = ms.Bags.from_list(LISTED)
    fits = ms.fit(bags, labels, use=use if use_per_event else use[:, 0], tol=TIGHT)
    assert len(set(fits.rounds.tolist())) > 1
    for e in range(3):
        together, alone = part(fits, e), fit_listed(LISTED, labels[:, e], use=use[:, e])
        assert_same_model(together, alone)
        for field in "selected", "kinds", "rounds", "stop_reason", "converged":
            assert_array_equal(getattr(together, field), getattr(alone, field), field)
        assert_allclose(together.history.objective, alone.history.objective, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_half_precision_features_fit_like_their_float32_values(dtype):
    listed = [bag.astype(dtype) for bag in LISTED]
    fit = ms.fit(ms.Bags.from_list(listed), LABELS, min_change=0, tol=TIGHT)
    assert fit.w.dtype == np.float32
    assert_matches(jax.device_get(fit), algorithm_1([np.float32(x) for x in listed], LABELS))


@pytest.mark.parametrize("value", [0, 7])
def test_identical_shots_give_no_direction(value):
    fit = fit_listed([np.full_like(bag, value) for bag in LISTED])
    assert fit.converged
    assert_allclose([*fit.w, fit.b], [0] * DIM + [-1], atol=1e-3)


def test_a_common_offset_moves_only_the_bias():
    fit, shifted = fit_listed(LISTED), fit_listed([bag + 20 for bag in LISTED], tol=1e-4)
    assert_array_equal(shifted.selected, fit.selected)
    assert_same_model(shifted._replace(b=shifted.b + 20 * shifted.w.sum()), fit)


def test_a_hopeless_offset_is_refused_with_the_remedy():
    with pytest.raises(ms.ConvergenceError, match="Standardise the features"):
        fit_listed([bag + 1e7 for bag in LISTED], tol=1e-3)


def test_changing_a_setting_does_not_recompile(caplog):
    bags = ms.Bags.from_padded(*pad(LISTED))
    first = ms.fit(bags, LABELS)
    settings = {"C": 2, "lam": np.float64(1), "gamma": 0, "p_pos": np.full(VIDEOS, 0.3), "p_neg": 1}
    with jax.log_compiles():
        second = ms.fit(bags, LABELS > 0, use=LABELS != 0, min_change=3, tol=0.01, **settings)
        assert "Compiling" not in caplog.text
        jax.jit(lambda a, b: a - b)(first.b, second.b)
        assert "Compiling" in caplog.text


TRACED = {"labels": LABELS, "C": 1, "lam": 0.1, "gamma": 0.1, "p_pos": 0.1, "p_neg": 0.5}
TRACED |= {"min_change": 0, "tol": TIGHT, "use": np.ones(VIDEOS)}
TRACED["features"], TRACED["mask"] = pad(LISTED)
SOUND = {
    "defaults": {},
    "other data": dict(zip(("features", "mask"), pad(videos(1)), strict=True)) | {"lam": 100},
    "empty bag": {"mask": TRACED["mask"] & (np.arange(VIDEOS) > 0)[:, None]},
}
FAULTS = {
    "NaN feature": {"mask": np.ones(SHAPE[:2])},
    "one class": {"labels": np.ones(VIDEOS)},
    "nothing used": {"use": np.zeros(VIDEOS)},
    "NaN label": {"labels": np.r_[np.nan, LABELS[1:]]},
    "zero C": {"C": 0},
    "negative C": {"C": -1},
    "negative lam": {"lam": -1},
    "NaN gamma": {"gamma": np.nan},
    "NaN p_pos": {"p_pos": np.nan},
    "large p_neg": {"p_neg": 1.5},
    "negative min_change": {"min_change": -1},
    "infinite tol": {"tol": np.inf},
}


@pytest.fixture(scope="module")
def traced():
    """Two rounds of every case above, from one call under `jit` and `vmap`."""

    def run(features, mask, **arguments):
        return ms.fit(ms.Bags.from_padded(features, mask), max_rounds=2, **arguments)

    cases = SOUND | FAULTS
    batch = {key: np.float32([(TRACED | case)[key] for case in cases.values()]) for key in TRACED}
    fits = jax.jit(jax.vmap(run))(**batch)
    return {name: part(fits, i) for i, name in enumerate(cases)}


def test_max_rounds_cuts_the_history_short(traced):
    fit, whole = traced["defaults"], fit_listed(LISTED, min_change=0)
    assert (fit.rounds, fit.stop_reason, fit.converged) == (2, ms.StopReason.MAX_ROUNDS, True)
    assert_array_equal(fit.history.selected_count, whole.history.selected_count[:2])
    assert_allclose(fit.history.objective, whole.history.objective[:2], atol=0.02)


def test_under_vmap_each_fit_has_its_own_data_and_settings(traced):
    fit = traced["other data"]
    assert (fit.rounds, fit.stop_reason) == (1, ms.StopReason.REPEATED)
    assert_same_model(fit, algorithm_1(videos(1), LABELS, lam=100))


def test_under_jit_an_empty_bag_is_left_out(traced):
    history, expected = traced["empty bag"].history, algorithm_1(LISTED[1:], LABELS[1:])
    assert history.selected_count.tolist() == expected.counts[:2]
    assert_allclose(history.objective, expected.objectives[:2], atol=0.02)


@pytest.mark.parametrize("fault", FAULTS)
def test_under_jit_bad_input_is_a_failure_value(traced, fault):
    assert not traced[fault].converged
    assert traced[fault].stop_reason == ms.StopReason.FAILED


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"labels": np.ones(VIDEOS)}, "no negative video"),
        ({"labels": np.zeros(VIDEOS)}, "no positive video"),
        ({"labels": np.c_[LABELS, 0 * LABELS]}, "no positive video to train on for event 1"),
        ({"labels": np.r_[LABELS[1:], np.nan]}, r"labels\[23\] is nan"),
        ({"labels": LABELS.astype(str)}, "labels must be finite"),
        ({"labels": LABELS[1:]}, r"labels has shape \[23\]; expected \[24\]"),
        ({"labels": np.zeros((VIDEOS, 0))}, r"labels has shape \[24, 0\]"),
        ({"use": LABELS < 0}, "no positive video"),
        ({"use": [True, False]}, r"use has shape \[2\]"),
        ({"use": np.arange(VIDEOS)}, r"use must be True or False, but use\[2\] is 2"),
        ({"C": 0}, "C must be positive"),
        ({"C": [1, 2]}, r"C has shape \[2\]"),
        ({"lam": -0.1}, "lam must be finite and at least 0"),
        ({"lam": "0.1"}, "lam must be"),
        ({"gamma": np.inf}, "gamma must be finite"),
        ({"p_pos": 1.1}, "p_pos must be between 0 and 1"),
        ({"p_neg": -0.1}, "p_neg must be between 0 and 1"),
        ({"p_neg": [0.5, 0.5]}, r"p_neg has shape \[2\]; expected \[\] or \[24\]"),
        ({"min_change": -1}, "min_change must be"),
        ({"max_rounds": 0}, "max_rounds must be a whole number"),
        ({"max_rounds": 2.5}, "max_rounds must be a whole number"),
        ({"max_rounds": [2, 3]}, r"max_rounds has shape \[2\]"),
        ({"tol": 1e-9}, "tol must be from 1e-05 to 1"),
        ({"tol": [1e-3, 1e-3]}, r"tol has shape \[2\]"),
    ],
)
def test_bad_input_is_named(fault, message):
    with pytest.raises(ValueError, match=message):
        ms.fit(ms.Bags.from_padded(*pad(LISTED)), **{"labels": LABELS} | fault)


def test_a_plain_list_is_not_taken_for_bags():
    with pytest.raises(TypeError, match=r"Bags\.from_list"):
        ms.fit(LISTED, LABELS)
