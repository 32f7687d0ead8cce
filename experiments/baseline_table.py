"""The paper's Table 1: the mAP of every method under each protocol."""

import pandas as pd
from absl import app, flags, logging

from experiments import protocols
from experiments.records import bars, record
from milsri_jax.methods.catalogue import METHODS

_METHODS = flags.DEFINE_list("methods", list(METHODS), "Which methods.")
_PROTOCOLS = flags.DEFINE_list("protocols", protocols.PROTOCOLS, "Which protocols.")
flags.register_validator("methods", set(METHODS).issuperset, f"choose among {', '.join(METHODS)}")
flags.register_validator("protocols", set(protocols.PROTOCOLS).issuperset, "100Ex, 10Ex or CCV")

_QUOTED_COLUMNS = "paper: MED14 100Ex", "paper: MED14 10Ex", "paper: CCV"
_QUOTED = {  # Fan et al., 2017
    "sparse_mil": (19.8, 14.3),
    "sil": (22.2, 18.5),
    "lstm": (31.1, 20.4),
    "topk": (36.9, 26.2),
    "proportion_svm": (28.6, 17.4, 64.3),
    "milsri": (38.6, 28.4, 77.9),
}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    ((train, test),), rows = protocols.train_and_test(), []
    subsets = {protocol: protocols.under(protocol, train) for protocol in _PROTOCOLS.value}
    for method in _METHODS.value:
        row = {"data": protocols.source(), "method": METHODS[method].title}
        for protocol, data in subsets.items():
            found = protocols.train(data, method).predict(test)
            row[protocol] = protocols.event_aps(found).mean().round(1)
        rows.append(row | dict(zip(_QUOTED_COLUMNS, _QUOTED.get(method, ()), strict=False)))
        table = pd.DataFrame(rows).set_index("method")[_PROTOCOLS.value]
        record("baseline_table", rows, bars(table, f"mAP on {protocols.source()} data, %"))


if __name__ == "__main__":
    app.run(main)
