"""The paper's Figure 5: each event's AP with and without diversity, and for SMIL-TopK."""

import pandas as pd
from absl import app, flags, logging

from experiments import protocols
from experiments.records import bars, record

_PROTOCOL = flags.DEFINE_enum("protocol", "100Ex", protocols.PROTOCOLS, "Which protocol.")

_VARIANTS = {
    "MIL-SRI": {"method": "milsri"},
    "without diversity": {"method": "milsri", "gamma": 0},
    "SMIL-TopK": {"method": "topk"},
}


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    ((train, test),) = protocols.train_and_test()
    train = protocols.under(_PROTOCOL.value, train)
    aps = {
        name: protocols.event_aps(protocols.train(train, **options).predict(test))
        for name, options in _VARIANTS.items()
    }
    table = pd.DataFrame(aps, train.events)
    table.loc["(mean)"] = table.mean()
    rows = [{"data": protocols.source(), "event": e, **own.round(1)} for e, own in table.iterrows()]
    record("per_event", rows, bars(table, f"AP on {protocols.source()} data, %"))


if __name__ == "__main__":
    app.run(main)
