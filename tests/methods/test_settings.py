import dataclasses
import itertools

import pytest

import milsri_jax as ms
from milsri_jax.methods.settings import candidates


def test_the_papers_search_is_its_64_pairs_and_nothing_else():
    decades = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1, 10, 100]
    fixed = {"scaling": "none", "C": 1, "p_pos": 0.1, "p_neg": 0.5, "rounds": None, "top": 1}
    expected = {
        ms.Settings(lam=a, gamma=b, **fixed) for a, b in itertools.product(decades, decades)
    }
    found = candidates("paper", "milsri", 1000, {})
    assert (len(found), set(found)) == (64, expected)


def test_no_search_is_the_given_settings():
    assert candidates("none", "milsri", 1000, {"C": 3}) == [ms.Settings(C=3)]


def test_given_values_replace_the_searchs_own():
    found = candidates("default", "milsri", 1000, {"C": [2, 5], "kernel": "linear"})
    assert {(s.C, s.kernel) for s in found} == {(2, "linear"), (5, "linear")}
    assert len({s.lam for s in found}) > 1


def test_the_rbf_is_tried_on_small_data_only():
    assert {s.kernel for s in candidates("default", "milsri", 20_000, {})} == {"linear", "rbf"}
    assert {s.kernel for s in candidates("default", "milsri", 20_001, {})} == {"linear"}


def test_sil_is_tuned_over_the_same_models_in_one_round():
    full = candidates("default", "milsri", 1000, {})
    first_rounds = {dataclasses.replace(s, method="sil") for s in full if s.rounds == 1}
    assert set(candidates("default", "sil", 1000, {})) == first_rounds


@pytest.mark.parametrize(
    "given",
    [{"C": 0}, {"lam": -1}, {"p_pos": 2}, {"top": 1.5}, {"kernel": "poly"}, {"C": []}, {"cost": 1}],
)
def test_bad_settings_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        candidates("default", "milsri", 1000, given)
