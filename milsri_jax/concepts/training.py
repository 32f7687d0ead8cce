"""From shots and sparse judgements to an `Indexer`."""

import os
from typing import Any

import numpy as np

from milsri_jax.concepts import learners, validation
from milsri_jax.concepts.indexer import Indexer
from milsri_jax.concepts.working_sets import Learning, Task, Weights, together
from milsri_jax.core import checks
from milsri_jax.core.checks import one_of
from milsri_jax.data.dataset import Dataset
from milsri_jax.data.extraction_settings import is_histogram
from milsri_jax.data.judgements import Judgements, signs_of
from milsri_jax.methods.gram import narrowed
from milsri_jax.methods.self_paced import SCHEMES
from milsri_jax.methods.settings import Settings
from milsri_jax.methods.views import Recipe, views
from milsri_jax.metrics.ranking import ap_of_split
from milsri_jax.pipeline.inputs import Inputs
from milsri_jax.pipeline.journal import Journal
from milsri_jax.pipeline.progress import progress_bar

METHODS = ("self_paced", "svm", "cascade", "augmented_cascade", "bootstrap", "units")


def train(
    data: Dataset,
    judgements: Judgements,
    *,
    method: str = "self_paced",
    scheme: str = "binary",
    unjudged_negative: bool = False,
    holdout: float = 0.2,
    prior: Any = None,
    C: float = 1.0,
    kernel: str | None = None,
    scaling: str = "norm",
    tol: float = 1e-2,
    seed: int = 0,
    progress: bool = False,
    resume_folder: str | os.PathLike[str] | None = None,
) -> Indexer:
    """Learns a shot detector for each concept of `judgements`.

    Args:
      data: The shots. Its own labels are not used; of its split, only the training part is.
      judgements: Their labels.
      method: "self_paced", "svm", "cascade", "augmented_cascade", "bootstrap" or "units".
      scheme: Of self-pacing: "binary", "linear", "logarithmic", "mixture" or "diversity".
      unjudged_negative: Whether a shot without a judgement is a negative, or is left out.
      holdout: The share of the videos, or of their groups, that choose each concept's stage and
        set its probabilities.
      prior: Each shot's weight [R] in self-pacing's first fit, or in the plain SVM.
      C: As in `Settings`.
      kernel: As in `Settings`. By default "intersection" for bags of words, and else "linear".
      scaling: As in `Settings`.
      tol: The relative gap of each solve, and what shots outside its working set may add to it.
      seed: For the held-out videos and the samples.
      progress: Show a bar on stderr.
      resume_folder: Keeps each finished concept, so that the same call skips it.
    """
    one_of("method", method, METHODS)
    one_of("scheme", scheme, SCHEMES)
    group, held = validation.split(data, holdout, seed)
    kernel = kernel or ("intersection" if is_histogram(data.extraction) else "linear")
    settings = Settings(kernel, scaling, C=C)
    table, allowed = validation.checked_table(data, judgements, unjudged_negative)
    video, weights = np.asarray(data.bags.bag_of_row), _prior(prior, table.shape[0])
    fitted_on = data.in_part("train") & ~held
    (view,) = views(data.bags, Recipe(kernel, scaling, settings.sharpness), fitted_on[None], seed)
    space, held_out, groups = narrowed(view.rows), held[video], group[video]
    options = {"method": method, "scheme": scheme, "C": C, "kernel": kernel, "scaling": scaling}
    job = options, unjudged_negative, tol, seed, weights.rows.tobytes(), weights.values.tobytes()
    journal = Journal(resume_folder, data, np.c_[held_out, groups, allowed], *job)

    def key(concept: int) -> tuple[Any, ...]:
        own = slice(*table.indptr[concept : concept + 2])
        return concept, table.indices[own].tobytes(), table.data[own].tobytes()

    def learn(concept: int) -> Learning[dict[str, Any]]:
        signs = signs_of(table, concept, unjudged_negative) * allowed
        fitted, checked = signs * ~held_out, signs * held_out
        validated = all(map(validation.has_both_classes, (fitted, checked)))
        fitted, checked = (fitted, checked) if validated else (signs, signs)
        task = Task(space.rows, fitted, np.random.default_rng([seed, concept]), C, tol)
        positive, negative = checked > 0, checked < 0

        def merit(scores: np.ndarray) -> float:
            return ap_of_split(scores[positive], scores[negative])

        own_merit = merit if validated else None
        stages = yield from {
            "self_paced": lambda: learners.self_paced(task, weights, own_merit, scheme, groups),
            "svm": lambda: learners.svm(task, weights),
            "cascade": lambda: learners.cascade(task),
            "augmented_cascade": lambda: learners.augmented_cascade(task),
            "bootstrap": lambda: learners.bootstrap(task),
            "units": lambda: learners.units(task, own_merit),
        }[method]()
        by_stage = []
        for stage in stages:
            by_stage.append((yield stage))
        scores = learners.through_cascade(np.array(by_stage))
        line = validation.calibrate(scores[positive], scores[negative], task.rng)
        return {"stages": stages, "line": line, "ap": merit(scores) if validated else np.nan}

    done: dict[int, Any] = {c: journal.load(*key(c)) for c in range(table.shape[1])}
    pending = [concept for concept, entry in done.items() if entry is None]
    with progress_bar(len(pending), "Training", "concept", progress) as bar:
        for concept, entry in together(space.rows, ((c, learn(c)) for c in pending)):
            done[concept] = entry
            journal.save(entry, *key(concept))
            bar.update()

    stages = np.vstack([entry["stages"] for entry in done.values()])
    slope, threshold = np.array([entry["line"] for entry in done.values()]).T
    return Indexer(
        concepts=judgements.concepts,
        feature_map=view.feature_map,
        centre=view.rows.centre,
        w=space.widen(stages[:, :-1]) * view.rows.scale,
        b=stages[:, -1],
        stages=np.array([len(entry["stages"]) for entry in done.values()]),
        slope=slope,
        threshold=threshold,
        validation_ap=np.array([entry["ap"] for entry in done.values()]),
        settings=options,
        inputs=Inputs.of(data),
    )


def _prior(prior: Any, shots: int) -> Weights:
    if prior is None:
        return Weights()
    checks.non_negative("prior", prior)
    checks.shape("prior", prior, (shots,))
    return Weights(np.arange(shots), np.asarray(prior, float))
