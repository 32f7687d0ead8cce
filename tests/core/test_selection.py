import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import milsri_jax as ms
from milsri_jax.core.selection import kinds_of, quota, select_rows
from tests.references import best_prefix, best_subset, selection_cost

LOSSES = np.array([[0.9, 0.05, 0.3, 1.4, 0.15]])
REAL = np.ones((1, 5), bool)
# Eighths are exact in float32, so losses tie with each other and with the thresholds.
REWARDS = [(0, 0), (0.25, 0), (0, 0.5), (0.125, 0.25), (0.5, 1), (0.01, 3), (5, 0)]
select_packed = jax.jit(select_rows)


def random_bags(seed, videos=60, shots=8):
    """Losses with ties, a mask with holes anywhere, and counts from 0 to past the bag's length."""
    rng = np.random.default_rng(seed)
    losses = rng.integers(0, 10, (videos, shots)) / 8
    losses[::3] = rng.exponential(0.5, losses[::3].shape).astype(np.float32)
    mask = rng.random((videos, shots)) < rng.random((videos, 1))
    mask[np.arange(videos), rng.integers(0, shots, videos)] = True
    losses[~mask] = rng.choice([np.nan, -np.inf, np.inf, 0], np.sum(~mask))
    return losses, mask, rng.integers(0, mask.sum(1) + 2)


def brute_force(losses, mask, min_count, lam, gamma):
    chosen = np.zeros_like(mask)
    for v, real in enumerate(mask):
        chosen[v, real] = best_subset(losses[v, real], min_count[v], lam, gamma)
    return chosen


@pytest.mark.parametrize(
    ("share", "lam", "gamma", "expected", "cost"),
    [
        (0.1, 0.1, 0, [0, 1, 0, 0, 0], -0.05),
        (0.1, 0.1, 0.2, [0, 1, 0, 0, 1], -0.282843),
        (0.5, 0.1, 0, [0, 1, 1, 0, 1], 0.2),
        (0, 0.05, 0, [0, 0, 0, 0, 0], 0),  # the test against lam is strict
    ],
)
def test_five_shots_give_the_selections_worked_by_hand(share, lam, gamma, expected, cost):
    chosen = np.asarray(ms.select(LOSSES, REAL, quota(share, 5), lam, gamma))[0]
    assert chosen.tolist() == expected
    assert selection_cost(LOSSES[0], chosen, lam, gamma) == pytest.approx(cost, abs=1e-5)


@pytest.mark.parametrize(("rank", "threshold"), [(1, 0.3), (2, 0.182843), (3, 0.163567)])
def test_the_threshold_falls_with_the_rank(rank, threshold):
    def count(loss):
        losses = [[0] * (rank - 1) + [loss] + [9] * (5 - rank)]
        return np.sum(ms.select(losses, REAL, 0, 0.1, 0.2))

    assert (count(threshold - 1e-5), count(threshold + 1e-5)) == (rank, rank - 1)


def test_ties_go_to_the_lower_index():
    assert ms.select([[2, 1, 2, 2, 2]], REAL, [3], 0, 0).tolist() == [[1, 1, 1, 0, 0]]


@pytest.mark.parametrize(("seed", "rewards"), list(enumerate(REWARDS)))
def test_selection_equals_brute_force_over_subsets(seed, rewards):
    problem = *random_bags(seed), *rewards
    expected = brute_force(*problem)
    assert_array_equal(ms.select(*problem), expected)

    losses, mask, min_count = problem[:3]
    bags = ms.Bags.from_padded(np.zeros((*mask.shape, 1)), mask)
    wanted = np.arange(len(mask)) % 7 > 0
    rows = select_packed(bags, losses.ravel(), min_count, *map(float, rewards), wanted)
    assert_array_equal(rows, (expected & wanted[:, None]).ravel())


def test_select_works_under_jit_and_vmap():
    bags = random_bags(10)
    lam, gamma = np.transpose(REWARDS)
    chosen = jax.jit(jax.vmap(ms.select, (None, None, None, 0, 0)))(*bags, lam, gamma)
    assert_array_equal(chosen, [brute_force(*bags, *rewards) for rewards in REWARDS])


@pytest.mark.parametrize(("lam", "gamma"), REWARDS)
def test_long_bags_among_short_ones_are_selected_exactly(lam, gamma):
    rng = np.random.default_rng(11)
    # The bags are sorted at widths 20,000, 2,500, 312 and 39; these straddle each.
    lengths = rng.permutation([20_000, 2501, 2500, 313, 312, 40, 39, *rng.integers(1, 30, 200)])
    bags = ms.Bags.from_packed(np.zeros((lengths.sum(), 1)), lengths)
    losses = rng.integers(0, 100, lengths.sum()) / 64
    min_count = rng.integers(0, lengths + 1)
    wanted = np.ones(len(lengths), bool)
    rows = select_packed(bags, losses, min_count, float(lam), float(gamma), wanted)
    per_bag = zip(np.split(losses, np.cumsum(lengths)[:-1]), min_count, strict=True)
    assert_array_equal(rows, np.concatenate([best_prefix(*bag, lam, gamma) for bag in per_bag]))


@pytest.mark.parametrize(
    ("share", "length", "expected"),
    [(0.6, 25, 15), (0.28, 25, 7), (np.float32(0.1), 10, 1), (1 / 6, 6, 1), (0.1, 5, 1), (0, 5, 0)],
)
def test_quota_is_not_raised_by_rounding(share, length, expected):
    assert quota(share, length) == expected


def test_quota_is_exact_for_every_three_decimal_share():
    thousandths, lengths = np.arange(1001)[:, None], np.arange(1, 3001)
    exact = -(-thousandths * lengths // 1000)
    assert_array_equal(jax.jit(quota)(thousandths / 1000, lengths), exact)


def test_a_share_of_one_over_the_length_asks_for_one_shot():
    lengths = np.arange(1, 100_001)
    assert_array_equal(jax.jit(quota)(1 / lengths, lengths), 1)


@pytest.mark.parametrize(
    ("losses", "lam", "expected"),
    [
        (LOSSES[0], 0.2, "AMBIGUOUS RELIABLE AMBIGUOUS NOISY RELIABLE"),
        ([0, 0.25, 0.26, 1, 1.01], 0.25, "RELIABLE RELIABLE AMBIGUOUS AMBIGUOUS NOISY"),
        ([0, 1, 1.5, 2, 3], 2, "RELIABLE RELIABLE NOISY NOISY NOISY"),
    ],
)
def test_kinds_split_at_lam_and_at_one(losses, lam, expected):
    kinds = kinds_of(np.array(losses), lam).tolist()
    assert [ms.ShotKind(kind).name for kind in kinds] == expected.split()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"losses": LOSSES[0]}, r"losses has shape \[5\]"),
        ({"losses": [[0, np.nan, 0, 0, 0]]}, r"losses\[0, 1\] is nan"),
        ({"losses": [[0, 0, np.inf, 0, 0]]}, r"losses\[0, 2\] is inf"),
        ({"mask": ~REAL}, "no bag may be empty"),
        ({"mask": REAL.T}, r"mask has shape \[5, 1\]"),
        ({"mask": LOSSES}, r"mask must be True or False, but mask\[0, 0\] is 0.9"),
        ({"min_count": -1}, "min_count must be"),
        ({"min_count": [1, 1]}, r"min_count has shape \[2\]"),
        ({"lam": -0.1}, "lam must be"),
        ({"lam": LOSSES[0]}, r"lam has shape \[5\]"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"gamma": LOSSES[0]}, r"gamma has shape \[5\]"),
    ],
)
def test_bad_input_is_named(fault, message):
    good = {"losses": LOSSES, "mask": REAL, "min_count": 1, "lam": 0.1, "gamma": 0.1}
    with pytest.raises(ValueError, match=message):
        ms.select(**good | fault)
