"""Runs the speed benchmarks: `python -m experiments.speed`. Needs Linux and the `peers` extra."""

import tempfile
from pathlib import Path

from absl import app, flags, logging

from experiments.public_sets import DATA
from experiments.records import OUT, SEED, record
from experiments.speed import baselines, gradients, indexing, large, reading, single, sweeps
from experiments.speed.workload import Workload

_ALL = {
    job.__name__: job
    for job in (
        *(single.solve, single.fit, single.first_call, single.long_video, single.solve_raw),
        *(single.classic, sweeps.grid, sweeps.paper, sweeps.score, large.precision, large.slides),
        *(baselines.baselines, gradients.gradient, indexing.concepts, indexing.wide),
        reading.reading,
    )
}
_JOBS = flags.DEFINE_list("jobs", list(_ALL), "Which benchmarks to run.")
_SCALE = flags.DEFINE_float("scale", 1.0, "Multiplies the number of videos, and their width.")
flags.set_default(SEED, 1)  # the solver was tuned on 0
flags.register_validator("jobs", set(_ALL).issuperset, f"choose among {', '.join(_ALL)}")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    out = Path(OUT.value)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        work = Workload(_SCALE.value, SEED.value, Path(scratch), Path(DATA.value))
        for name in _JOBS.value:
            record(name, _ALL[name](work))


if __name__ == "__main__":
    app.run(main)
