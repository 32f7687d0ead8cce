import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import milsri_jax as ms
from experiments.public_sets import load_set
from experiments.speed import peers
from experiments.speed.baselines import PeerLoops
from experiments.speed.workload import peer_loop
from milsri_jax.methods.baselines import RULES


def run(script, *flags):
    subprocess.run([sys.executable, "-m", f"experiments.{script}", *flags], check=True)


def test_the_bird_songs_have_their_published_counts(shared_data):
    birds = load_set(shared_data, "Birds")
    assert birds.labels.sum(0).tolist() == [197, 109, 165, 82, 20, 90, 15, 117, 89, 63, 79, 103, 46]
    assert (birds.shot_labels[:, 0] >= 0).sum() == 4998
    assert birds.labels[np.asarray(birds.bags.bag_of_row)][birds.shot_labels == 1].all()


def exact(_, x, y):
    svm = SVC(kernel="linear", tol=1e-6).fit(x, y)
    return svm.coef_[0], svm.intercept_[0]


def test_the_peers_loop_runs_the_same_algorithm_and_repeats_no_solve(monkeypatch):
    monkeypatch.setattr(peers, "solve", exact)
    data = ms.med_like(events=1, positives=15, negatives=30, dim=16, mean_shots=6, strength=4)
    loop = peer_loop("LIBSVM", data)
    (w, _), ours = loop.fit(lam=0.3), ms.fit(data.bags, data.labels[:, 0], lam=0.3, tol=1e-5)
    np.testing.assert_allclose(w, ours.w, atol=0.03)
    loop.fit(lam=0.3)
    assert loop.solves == ours.rounds > 1


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in RULES if name != "smil"])
def test_the_peers_baselines_are_the_same_methods(monkeypatch, method):
    monkeypatch.setattr(peers, "solve", exact)
    negatives = 4 if method == "witness_svm" else 20  # so that its first optimum is not w = 0
    data = ms.med_like(
        events=1, positives=20, negatives=negatives, dim=16, mean_shots=6, strength=8
    )
    (w, _), ours = (
        PeerLoops("LIBSVM", data).run(method, 2)[-1],
        ms.fit_rule(method, data.bags, data.labels[:, 0], max_rounds=2, tol=1e-5),
    )
    np.testing.assert_allclose(w, ours.w, atol=0.05)


@pytest.mark.slow
def test_the_speed_script_writes_its_tables(tmp_path):
    pytest.importorskip("rehline", reason="the peers need Python 3.12 and the `peers` extra")
    jobs = "solve,solve_raw,fit,first_call,long_video,grid,paper,score,precision,baselines,gradient"
    jobs += ",concepts,wide,reading"
    run("speed", f"--jobs={jobs}", "--scale=0.03", f"--out={tmp_path}")
    assert {file.stem for file in tmp_path.glob("*.csv")} == set(jobs.split(","))
    ours, *others = pd.read_csv(tmp_path / "solve.csv")["objective"]
    assert ours <= 1.001 * min(others)


@pytest.mark.slow
def test_the_accuracy_script_writes_its_table(shared_data, tmp_path):
    quick = "--sets=Elephant", "--seeds=0", "--folds=3", "--search=none"
    run("accuracy", *quick, f"--data={shared_data}", f"--out={tmp_path}")
    table = pd.read_csv(tmp_path / "accuracy.csv")
    assert table["method"].tolist() == ["milsri", "sil"]
    assert (table["auc"] > 75).all()


@pytest.mark.slow
def test_the_indexing_system_runs_from_raw_clips(shared_data, tmp_path):
    small = "--words=32", "--gaussians=4", "--epochs=1", "--backbones=scratch"
    run("video.indexing_system", *small, f"--data={shared_data}", f"--out={tmp_path}")
    table = pd.read_csv(tmp_path / "indexing_system.csv")
    assert table["system"].iloc[[4, -1]].tolist() == ["idt", "plus learned weights"]
    assert table["mAP"].between(0.3, 1).all()
    assert pd.read_csv(tmp_path / "vgg16_idt.csv")["feature"].iloc[-1] == "vgg16 + idt"


@pytest.mark.slow
def test_the_encoders_agree_with_their_peers_on_real_clips(shared_data, tmp_path):
    small = "--clips=2", "--scale=0.02"
    run("video.descriptor_speed", *small, f"--data={shared_data}", f"--out={tmp_path}")
    assert (pd.read_csv(tmp_path / "encoders.csv")["agreement"] > 0.995).all()
