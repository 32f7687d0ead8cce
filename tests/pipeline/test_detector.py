import dataclasses
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import milsri_jax as ms
from milsri_jax.methods import kernels
from milsri_jax.methods.settings import KERNELS

KILLED_SAVE = """
import os, signal, sys
import milsri_jax as ms

source, target, event, name = sys.argv[1:]
detector = ms.Detector.load(source)
pid = os.getpid()
sys.addaudithook(lambda e, a: e == event and name in str(a) and os.kill(pid, signal.SIGKILL))
detector.save(target)
"""


@pytest.fixture(scope="module")
def data():
    data = ms.med_like(0, events=2, positives=8, negatives=24, dim=8, mean_shots=4, strength=8)
    return data.replace(feature_names=list("abcdefgh"))


@pytest.fixture(scope="module")
def detector(data):
    return ms.train(data, search="none")


@pytest.fixture
def saved(detector, tmp_path):
    detector.save(tmp_path / "model")
    return tmp_path / "model"


def with_last_event(detector, **changes):
    event, own = [*detector.by_event.items()][-1]
    changed = own._replace(model=own.model._replace(**changes))
    return dataclasses.replace(detector, by_event=detector.by_event | {event: changed})


def assert_same_predictions(one, other, data):
    np.testing.assert_equal(tuple(one.predict(data))[1:], tuple(other.predict(data))[1:])


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "model.json").read_text())
    edit(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))


def test_a_loaded_model_is_the_one_that_was_saved(detector, data, saved):
    loaded = ms.Detector.load(saved)
    assert_same_predictions(loaded, detector, data)
    assert (loaded.settings, loaded.feature_names) == (detector.settings, data.feature_names)
    assert loaded.out_of_fold().equals(detector.out_of_fold())


@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_each_kernel_map_survives_beside_a_linear_event(detector, data, tmp_path, kernel):
    rng, x = np.random.default_rng(0), np.asarray(data.bags.features)
    centre, scale = x.mean(0), np.ones(8, np.float32)
    if kernel == "rbf":
        feature_map = kernels.nystrom(x[:10], centre, scale, 16)
    elif kernel == "rbf_fourier":
        feature_map = kernels.fourier(rng, centre, scale)
    else:
        feature_map = kernels.additive(kernel)
    mapped_centre, w = rng.normal(size=(2, feature_map(x).shape[1])).astype(np.float32)
    mixed = with_last_event(detector, feature_map=feature_map, centre=mapped_centre, w=w)
    mixed.save(tmp_path)
    assert_same_predictions(ms.Detector.load(tmp_path), mixed, data)


@pytest.mark.slow
@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_a_model_trained_with_a_kernel_survives(data, tmp_path, kernel):
    trained = ms.train(data, search="none", kernel=kernel, folds=2)
    trained.save(tmp_path)
    assert_same_predictions(ms.Detector.load(tmp_path), trained, data)


def test_the_ranking_gives_each_videos_best_shot_and_its_times(detector, data):
    rows = np.arange(len(data.bags.valid))
    found = detector.predict(data.replace(shot_times=np.c_[rows, rows + 0.5]))
    ranking, shots = found.ranking(), found.shots()
    best = shots.loc[shots.groupby(["video", "event"], observed=True).score.idxmax()]
    same = ranking.merge(best.rename(columns={"shot": "best_shot"}))
    assert len(same) == len(ranking) == 2 * len(data.ids)
    assert ranking.groupby("event", observed=True).score.is_monotonic_decreasing.all()


def test_named_columns_may_come_in_any_order(detector, data):
    bags = ms.Bags.from_packed(np.asarray(data.bags.features)[:, ::-1], data.bags.lengths)
    turned = data.replace(bags=bags, feature_names=list("HGFEDCBA"))
    np.testing.assert_array_equal(detector.predict(turned).scores, detector.predict(data).scores)


def test_a_missing_column_is_named(detector):
    data = ms.Dataset(ms.Bags.from_list([np.ones((1, 7))]), feature_names=list("abcefgh"))
    with pytest.raises(ValueError, match="column named 'd'"):
        detector.predict(data)
    with pytest.raises(ValueError, match=r"7 .* 8"):
        detector.predict(data.bags)


@pytest.mark.parametrize(
    ("event", "name", "survivor"),
    [
        pytest.param("open", "_METADATA", "old", marks=pytest.mark.slow),
        ("os.rename", "model.json", "old"),
        pytest.param("os.rename", "out_of_fold.csv", "new", marks=pytest.mark.slow),
        pytest.param("shutil.rmtree", "arrays-", "new", marks=pytest.mark.slow),
    ],
)
def test_a_killed_save_leaves_a_whole_model(detector, data, saved, event, name, survivor):
    models = {"old": detector, "new": with_last_event(detector, w=np.ones(8, np.float32))}
    models["new"].save(saved.parent / "new")
    command = [sys.executable, "-c", KILLED_SAVE, saved.parent / "new", saved, event, name]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert_same_predictions(ms.Detector.load(saved), models[survivor], data)

    models["new"].save(saved)
    assert_same_predictions(ms.Detector.load(saved), models["new"], data)
    assert len(os.listdir(saved)) == len(os.listdir(saved.parent / "new"))


@pytest.mark.parametrize("limit", [0, 1000, 2500])
def test_a_full_disk_leaves_the_folder_as_it_was(detector, data, saved, limit):
    resource = pytest.importorskip("resource")
    before = {file: file.read_bytes() for file in saved.rglob("*") if file.is_file()}
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(OSError, match=r"^Cannot save the model in \S+: File too large\.$"):
            with_last_event(detector, b=9.0).save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {file: file.read_bytes() for file in saved.rglob("*") if file.is_file()} == before
    detector.save(saved)
    assert_same_predictions(ms.Detector.load(saved), detector, data)


@pytest.mark.parametrize("damage", [os.remove, lambda file: os.truncate(file, 20)])
def test_damaged_arrays_are_refused(saved, damage):
    damage(next(saved.glob("arrays-*/**/d/*")))
    with pytest.raises(ValueError, match=f"{saved} is damaged"):
        ms.Detector.load(saved)


def test_an_edited_threshold_is_refused(saved):
    edit_manifest(saved, lambda manifest: manifest["content"]["events"][0].update(threshold=0))
    with pytest.raises(ValueError, match="fails its checksum"):
        ms.Detector.load(saved)


def test_a_newer_format_is_neither_read_nor_replaced(detector, saved):
    edit_manifest(saved, lambda manifest: manifest.update(format_version=2))
    for action in (ms.Detector.load, detector.save):
        with pytest.raises(ValueError, match="has format 2, and this release reads up to 1"):
            action(saved)


def test_a_setting_from_a_later_release_is_refused_by_name(detector, tmp_path):
    later = dataclasses.make_dataclass(
        "Later", [("novel", int, 1)], bases=(ms.Settings,), frozen=True
    )
    by_event = {name: own._replace(settings=later()) for name, own in detector.by_event.items()}
    dataclasses.replace(detector, by_event=by_event).save(tmp_path)
    with pytest.raises(ValueError, match="the setting 'novel'"):
        ms.Detector.load(tmp_path)


@pytest.mark.parametrize("name", ["thesis.txt", "model.json", "out_of_fold.csv"])
def test_a_folder_with_other_things_is_left_alone(detector, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match="left as it is"):
        detector.save(tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "{}"}


def test_saving_again_keeps_what_the_user_put_beside_the_model(detector, saved):
    (saved / "notes.txt").write_text("mine")
    detector.save(saved)
    assert (saved / "notes.txt").read_text() == "mine"
    assert len(list(saved.glob("arrays-*"))) == 1
