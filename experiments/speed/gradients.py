"""What a backward pass adds to a solve."""

import jax
import jax.numpy as jnp
import numpy as np

import milsri_jax as ms
from experiments.records import Row
from experiments.speed.measure import typical
from experiments.speed.workload import Workload, rows_of


def gradient(work: Workload) -> list[Row]:
    """The gradient of a function of the model, for all the features and C."""
    data = work.one_event
    y, direction = rows_of(data)[1], np.random.default_rng(0).normal(size=data.bags.dim)
    jobs = {
        "solve_svm": lambda bags, C: ms.solve_svm(bags.features, y, C=C),
        "fit": lambda bags, C: ms.fit(bags, data.labels[:, 0], C),
    }
    rows = []
    for name, job in jobs.items():

        def value(bags: ms.Bags, C: float, job=job) -> jax.Array:
            model = job(bags, C)
            return jnp.sum(model.w * direction) + model.b

        programs = jax.jit(value), jax.jit(jax.grad(value, (0, 1), allow_int=True))
        forward, both = (typical(lambda run=run: run(data.bags, 1.0), 3)[0] for run in programs)
        times = {
            "forward": forward,
            "with gradient": both,
            "backward / forward": both / forward - 1,
        }
        rows.append({"function": name} | times)
    return rows
