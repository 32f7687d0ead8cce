from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from milsri_jax.concepts import learners
from milsri_jax.concepts.working_sets import Task, Weights, together
from milsri_jax.core.rows import unscaled
from milsri_jax.metrics.ranking import ap_of_split, average_precision
from tests import references


def learn(learner, task, *args):
    return next(together(task.rows, [(0, learner(task, *args))]))[1]


@pytest.fixture
def toy():
    """Positives at 4 and 5; negatives are drawn in the order -4, -2, 0, 2."""
    rows = unscaled(jnp.array([4.0, 5, -4, -2, 0, 2])[:, None])
    task = Task(rows, np.int8([1, 1, -1, -1, -1, -1]), tol=1e-5)
    task.draw = lambda count: task.negatives[:count]
    return task


def test_the_three_alternatives_worked_by_hand(toy):
    assert_allclose(learn(learners.cascade, toy), [[1 / 3, -1 / 3]], atol=0.01)
    assert_allclose(learn(learners.bootstrap, toy, 2), [[2 / 3, -5 / 3]], atol=0.01)
    assert_allclose(learn(learners.augmented_cascade, toy), [[1, -3]], atol=0.01)


def test_a_cascade_scores_by_the_first_stage_that_rejects():
    stages = np.array([[-1.0, 2, 2], [-5, -3, 4], [1, -7, 3]])
    assert learners.through_cascade(stages).tolist() == [-1, -3, 3]


def test_units_keep_only_those_that_help(toy):
    merits = iter([0, 0, 1, *[0] * 7, *[1] * 9])  # the third alone is best, and nothing adds to it
    numbers = iter(range(10))
    toy.solve = lambda rows: SimpleNamespace(model=np.float32([next(numbers), 0]))
    assert learn(learners.units, toy, lambda scores: next(merits)).tolist() == [[2, 0]]


def rare(seed, shift):
    rng = np.random.default_rng(seed)
    signs = np.where(np.arange(3000) < 40, 1, -1).astype(np.int8)
    signs[-50:] = 0
    x = rng.normal(size=(3000, 8)) + shift * (signs[:, None] > 0)
    return x, Task(unscaled(jnp.asarray(x, jnp.float32)), signs, rng, tol=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_working_sets_reach_the_optimum_on_all_shots(seed):
    x, task = rare(seed, 1.2)
    prior = Weights(np.arange(0, 3000, 2), np.random.default_rng(seed).integers(3, size=1500))
    for learner, args, weights in (
        (learners.svm, [prior], prior.of(np.arange(3000))),
        (learners.augmented_cascade, [], 1),
    ):
        (model,) = learn(learner, task, *args)
        problem = x, task.signs, weights * (task.signs != 0)
        reached = references.svm_objective(SimpleNamespace(w=model[:-1], b=model[-1]), *problem)
        assert reached <= 1.003 * references.svm_optimum(*problem)
    assert task.positive_weight == 1


def test_a_faint_rare_concept_is_not_given_a_model_of_zero():
    x, task = rare(0, 0.4)
    assert references.svm_optimum(x, task.signs, task.signs != 0) == pytest.approx(80)  # w = 0
    for models in (
        learn(learners.svm, task, Weights()),
        learn(learners.augmented_cascade, rare(0, 0.4)[1]),
    ):
        w = models[0, :-1]
        assert w.sum() / np.linalg.norm(w) / 8**0.5 > 0.7  # the true direction


def test_self_pacing_keeps_the_earliest_best_stage():
    seen, (_, task) = [], rare(0, 1.2)

    def merit(scores):
        seen.append(scores.copy())
        return [1, 3, 2, 3, 0, 0][len(seen) - 1]

    (model,) = learn(learners.self_paced, task, Weights(), merit, "binary", np.arange(3000))
    assert_allclose(task.score(model, np.arange(200)), seen[1][:200], atol=1e-3)
    assert len(seen) == 6
    assert np.abs(seen[0] - seen[5]).max() > 0.5


def test_the_quick_ap_is_average_precision():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores, labels = rng.integers(12, size=50), np.arange(50) < rng.integers(1, 50)
        expected = average_precision(labels, scores)
        assert ap_of_split(scores[labels], scores[~labels]) == pytest.approx(expected)
