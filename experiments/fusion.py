"""The paper's Table 3: MIL-SRI on each of two kinds of feature, and the mean of their scores."""

import pandas as pd
from absl import app, flags, logging

import milsri_jax as ms
from experiments import protocols
from experiments.records import bars, record

_PROTOCOLS = flags.DEFINE_list("protocols", ["100Ex", "10Ex"], "Which protocols.")
flags.register_validator("protocols", set(protocols.PROTOCOLS).issuperset, "100Ex, 10Ex or CCV")


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    trains, tests = zip(*protocols.train_and_test(features=2), strict=True)
    table = pd.DataFrame(index=[*(protocols.TRAIN.value or ["first", "second"]), "fused"])
    for protocol in _PROTOCOLS.value:
        detectors = [protocols.train(protocols.under(protocol, data), "milsri") for data in trains]
        found = [*map(ms.Detector.predict, detectors, tests), ms.Fusion(detectors).predict(tests)]
        table[protocol] = [protocols.event_aps(own).mean().round(1) for own in found]
    rows = [{"data": protocols.source(), "features": name, **own} for name, own in table.iterrows()]
    record("fusion", rows, bars(table, f"mAP on {protocols.source()} data, %"))


if __name__ == "__main__":
    app.run(main)
