"""The experiments of the paper and of the slides, each at its quick setting."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import milsri_jax as ms
from experiments import protocols, synthetic
from milsri_jax.data.packed import arrays_of

QUICK = "--flagfile=experiments/flags/quick.flags"
QUICK_CONCEPTS = "--flagfile=experiments/flags/quick_concepts.flags"


def table_of(script, out, *flags):
    command = sys.executable, "-m", f"experiments.{script}", f"--out={out}", *flags
    subprocess.run(command, check=True)
    table = pd.read_csv(out / f"{script}.csv")
    assert len((out / f"{script}.md").read_text().splitlines()) == len(table) + 2
    assert (out / f"{script}.png").read_bytes().startswith(b"\x89PNG")
    setup = json.loads((out / f"{script}.json").read_text())
    assert setup["flags"]["seed"] == 0
    assert "jax" in setup["versions"]
    return table


@pytest.mark.slow
def test_mil_sri_finds_the_synthetic_boundary_and_sparse_mil_less_so():
    x, labels, test = synthetic.draw(np.random.default_rng(0), 2000)
    bags = ms.Bags.from_list(list(x))
    own = synthetic.accuracy(ms.fit(bags, labels, lam=0.01, gamma=0), test)
    assert own > 0.95
    assert own > synthetic.accuracy(ms.fit_rule("sparse_mil", bags, labels), test)


def test_the_protocols_keep_their_examples_and_the_background(monkeypatch):
    monkeypatch.setattr(protocols, "SEED", type("Flag", (), {"value": 0}))
    data = ms.med_like(events=2, positives=15, negatives=7, dim=4).replace(use=None)
    for protocol, positives, negatives in (("10Ex", 10, 7), ("100Ex", 15, 7), ("CCV", 15, 22)):
        signs = protocols.under(protocol, data).signs
        assert (signs > 0).sum(1).tolist() == [positives] * 2
        assert (signs < 0).sum(1).tolist() == [negatives] * 2


@pytest.mark.slow
def test_synthetic(tmp_path):
    table = table_of("synthetic", tmp_path, "--flagfile=experiments/flags/quick_synthetic.flags")
    assert table.groupby("method")["mean"].max()["MIL-SRI"] > 0.85


@pytest.mark.slow
def test_baseline_table(tmp_path):
    table = table_of("baseline_table", tmp_path, QUICK, "--methods=milsri,sparse_mil,lstm")
    assert table["data"].tolist() == ["generated"] * 3
    assert (table[protocols.PROTOCOLS].iloc[0] > 40).all()  # chance is 19


@pytest.mark.slow
def test_per_event_on_a_users_files(tmp_path):
    flags = []
    for seed, part in enumerate(("train", "test")):
        data = ms.med_like(seed, events=2, positives=12, negatives=40, dim=32, strength=8)
        np.savez(tmp_path / f"{part}.npz", **arrays_of(data))
        names = np.array(["none", "<b>", "parade"])[data.labels @ [1, 2]]
        labels = pd.DataFrame({"video": data.ids, "label": names})
        labels.to_csv(tmp_path / f"{part}.csv", index=False)
        flags += [f"--{part}={tmp_path / part}.npz", f"--{part}_labels={tmp_path / part}.csv"]
    table = table_of("per_event", tmp_path, QUICK, *flags)
    assert table["event"].tolist() == ["<b>", "parade", "(mean)"]
    assert r"| given | \<b\> |" in (tmp_path / "per_event.md").read_text()
    assert table["MIL-SRI"].iloc[-1] > 40


@pytest.mark.slow
def test_fusion(tmp_path):
    *single, fused = table_of("fusion", tmp_path, QUICK, "--protocols=10Ex")["10Ex"]
    assert fused > min(single)


@pytest.mark.slow
def test_label_noise(tmp_path):
    table = table_of(
        "label_noise", tmp_path, QUICK_CONCEPTS, "--methods=binary,units", "--noise=0,0.4"
    )
    clean, noisy = table["units"]
    assert clean > noisy > 30  # chance is 10


@pytest.mark.slow
def test_concept_table(tmp_path):
    (row,) = table_of("concept_table", tmp_path, QUICK_CONCEPTS).to_dict("records")
    assert row["fusion"] > max(row[f"feature {number}"] for number in (1, 2, 3))
