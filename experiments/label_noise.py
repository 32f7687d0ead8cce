"""Self-pacing against the plain SVM and the four alternatives, as training labels get worse."""

import itertools

import numpy as np
import pandas as pd
from absl import app, flags, logging

from experiments.real_concepts import SETS, load_shots
from experiments.records import SEED, bars, record
from milsri_jax import concepts
from milsri_jax.concepts.training import METHODS
from milsri_jax.methods.self_paced import SCHEMES

_SETS = flags.DEFINE_list("sets", SETS, "Which data sets.")
_NOISE = flags.DEFINE_list("noise", ["0", "0.2", "0.4"], "Shares of wrong positives.")
_DRAWS = flags.DEFINE_integer("draws", 3, "Splits to average over.")
_METHODS = flags.DEFINE_list("methods", [*SCHEMES, *METHODS[1:]], "Schemes and other methods.")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    runs = []
    for name, draw, noise in itertools.product(_SETS.value, range(_DRAWS.value), _NOISE.value):
        rng = np.random.default_rng([SEED.value, draw])
        train, test = load_shots(name).split(rng, 2 / 3)
        data, judgements = train.data(), train.noisy(rng, float(noise)).judgements()
        row = {"set": name, "noise": noise}
        for method in _METHODS.value:
            option = {"scheme" if method in SCHEMES else "method": method}
            indexer = concepts.train(data, judgements, scaling="columns", seed=draw, **option)
            row[method] = 100 * concepts.mean_ap(indexer.predict(test.data()), test.judgements())
        runs.append(row)
    table = pd.DataFrame(runs).groupby(["set", "noise"], sort=False).mean().round(1)
    figure = bars(table.set_axis(table.index.map(", noise ".join)), "mAP on clean test labels, %")
    record("label_noise", table.reset_index().to_dict("records"), figure)


if __name__ == "__main__":
    app.run(main)
