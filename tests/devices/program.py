"""Runs in a process of its own, since devices are fixed when JAX starts. Saves what it finds."""

import dataclasses
import re
import sys

import jax
import numpy as np

import milsri_jax as ms
from milsri_jax.core import features, rows
from milsri_jax.methods import lane_table

out, layout, devices, *cluster = sys.argv[1:]
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)  # so that rounding decides no shot at the margin
jax.config.update("jax_num_cpu_devices", int(devices))
if cluster:
    address = f"127.0.0.1:{cluster[0]}"
    jax.distributed.initialize(
        coordinator_address=address,
        coordinator_bind_address=address,
        num_processes=2,
        process_id=int(cluster[1]),
        cluster_detection_method="deactivate",
    )

data = ms.med_like(events=2, positives=20, negatives=21, dim=19, mean_shots=6, strength=4)
data = data.replace(bags=ms.Bags.from_packed(data.bags.features.astype(float), data.bags.lengths))
bags, mesh = data.bags, jax.make_mesh((jax.device_count(),), ("any",))  # of the explicit kind
options = {"mesh": mesh} if cluster else {}
found, busy, solve = {}, set(), lane_table.solve


def noting_devices(stage, mesh, space, problem, start, live, tol):
    busy.update(np.flatnonzero(live.reshape(mesh.size if mesh else 1, -1).any(1)))
    return solve(stage, mesh, space, problem, start, live, tol)


lane_table.solve = noting_devices
rows._CENTRE_SAMPLE = 32  # the usual sample would be all of these few shots
if layout == "shots":
    bags = bags.shard(mesh)
    features.device_memory = lambda: data.bags.features.nbytes  # so that `train` shards them too
    found["rows"] = [len(bags.valid), len(data.bags.valid)]

exact = {"use": data.use, "max_rounds": 3, "tol": 1e-9}
points = ms.grid(lam=[0.05, 0.3, 100], gamma=[0.1, 1])
found["sweep"] = ms.sweep(bags, data.labels, points, **exact, **options).w
for method, kernel in (("milsri", "linear"), ("smil", "rbf")):
    own = {"method": method, "kernel": kernel, "C": [10, 1], "rounds": 1, "folds": 2}
    detector = ms.train(data, search="none", **own, **options)
    features.device_memory, limit = lambda: None, features.device_memory
    found[method] = detector.predict(data).scores
    features.device_memory = limit

if layout != "lanes":

    def value(x, bags):
        fit = ms.fit(dataclasses.replace(bags, features=x), data.labels, lam=0.3, **exact)
        return fit.w.sum(), ms.bag_scores(fit, bags)

    program = jax.jit(jax.grad(value, has_aux=True)).lower(bags.features, bags).compile()
    gradient, found["scores"] = program(bags.features, bags)
    found["gradient"] = jax.jit(lambda g: g.sum(1) @ np.cos(np.arange(len(g))))(gradient)
    heights = re.findall(rf"f64\[(\d+),{bags.dim}\]", program.as_text())
    found["tallest"] = max(map(int, heights))

np.savez(out, busy=len(busy), **found)
