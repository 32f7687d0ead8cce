import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import milsri_jax as ms
from milsri_jax.data import memory
from milsri_jax.pipeline.inputs import Inputs

X = np.arange(12.0).reshape(4, 3) / 8 + 0.01


def write_h5(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with pytest.importorskip("h5py", reason="it has no build for Python 3.15").File(
        path, "w"
    ) as file:
        file.update(arrays)


WRITERS = {
    ".npy": np.save,
    ".npz": np.savez_compressed,
    ".H5": lambda path, x: write_h5(path, features=x, other=[1]),
    ".hdf5": lambda path, x: write_h5(path, **{"model/output": x}),
    ".safetensors": lambda path, x: save_file({"embedding": x}, path),
    ".txt": np.savetxt,
    ".csv": lambda path, x: np.savetxt(path, x, delimiter=";", header="a;b;c", comments=""),
}


def save(folder, arrays):
    for name, array in arrays.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{name}.npy", array)
    return folder


def bags_of(data):
    parts = np.split(np.asarray(data.bags.features), np.asarray(data.bags.starts)[1:])
    return dict(zip(data.ids, parts, strict=True))


def assert_bags(data, expected):
    assert data.ids == tuple(expected)
    for video, rows in bags_of(data).items():
        np.testing.assert_allclose(rows, expected[video], rtol=1e-6)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("seed", range(3))
def test_any_bags_come_back_from_any_format(tmp_path, suffix, seed):
    rng = np.random.default_rng(seed)
    names = sorted(["007", "7", "-x", "a.b #1=", "é <b>"], key=lambda name: name + ".")
    bags = {name: rng.normal(size=(rng.integers(1, 12), 3)) for name in names}
    for name, x in bags.items():
        WRITERS[suffix](tmp_path / f"{name}{suffix}", x)
    (tmp_path / "README.txt").write_text("Features of five videos.\n")
    assert_bags(ms.load(tmp_path), bags)


def test_crops_are_one_video_on_either_axis_or_in_files(tmp_path):
    crops = np.random.default_rng(0).normal(size=(2, 10, 10, 3)) + 5
    a, b = crops[0], crops[1, :, :4]  # `a` has ten rows too
    expected = {"a": a.mean(0), "b": b.mean(0)}
    for name, arrays in {
        "first": {"a": a, "b": b},
        "middle": {"a_i3d": a.swapaxes(0, 1), "b_i3d": b.swapaxes(0, 1)},
        "files": {f"{v}__{n}": x for v, own in (("a", a), ("b", b)) for n, x in enumerate(own)},
    }.items():
        assert_bags(ms.load(save(tmp_path / name, arrays)), expected)


@pytest.mark.parametrize("form", ["{video}_{stream}", "{stream}/{video}"])
def test_two_streams_are_joined_and_sidecars_and_empty_results_left_out(tmp_path, form):
    arrays = {("a", "rgb"): X, ("a", "flow"): -X, ("short", "rgb"): [], ("short", "flow"): []}
    save(tmp_path, {form.format(video=v, stream=s): x for (v, s), x in arrays.items()})
    save(tmp_path, {"a_fps": 25.0, "a_timestamps_ms": np.arange(4.0)})
    with pytest.warns(UserWarning, match="short: it is empty"):
        assert_bags(ms.load(tmp_path), {"a": np.c_[X, -X]})


def test_a_name_that_only_ends_like_a_stream_is_kept(tmp_path):
    assert ms.load(save(tmp_path, {"calm": X, "traffic_flow": X})).ids == ("calm", "traffic_flow")


def test_a_slides_coords_come_back_with_its_scores(tmp_path):
    coords = np.arange(8).reshape(4, 2) * 256
    for name in "ab":
        write_h5(tmp_path / f"h5_files/{name}.h5", features=X, coords=coords + (name == "b"))
    (tmp_path / "pt_files").mkdir()
    (tmp_path / "pt_files/a.pt").write_bytes(b"never opened")
    (tmp_path / "labels.csv").write_text("slide_id,label\nb.svs,1\na,0\n")
    data = ms.load(tmp_path, tmp_path / "labels.csv")
    assert (data.labels.ravel().tolist(), ms.load(tmp_path).events) == ([False, True], ())
    scores = np.zeros((2, 1))
    shots = ms.Predictions(data, ("e",), scores, scores, scores, np.zeros((8, 1))).shots()
    assert shots[["x", "y"]].to_numpy().tolist() == [*coords.tolist(), *(coords + 1).tolist()]


def test_subfolders_are_a_split_and_then_classes(tmp_path):
    names = [f"{part}/{kind}/v" for part in ("Test", "train") for kind in ("fall", "normal")]
    data = ms.load(save(tmp_path, dict.fromkeys(names, X)))
    assert data.split.tolist() == ["test", "test", "train", "train"]
    assert (data.events, data.labels.ravel().tolist()) == (("fall",), [True, False, True, False])


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".H5", ".safetensors"])
def test_a_damaged_file_is_named_and_the_rest_are_read(tmp_path, suffix):
    for name in "ab":
        WRITERS[suffix](path := tmp_path / f"{name}{suffix}", X)
    path.write_bytes(path.read_bytes()[:-30])
    data = ms.load(tmp_path, on_failed=print)
    assert (data.ids, "damaged" in data.failed["b"]) == (("a",), True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": X[:, :2]}, "'b' has 2 features a row and 'a' has 3"),
        ({"a": X, "b": X * np.inf}, "'b', shot 0"),
        ({"a__0": X, "a__vggish": X}, "plain, vggish.*--streams"),
        ({"a_rgb": X, "a_flow": X[:2]}, "have 2 and 4 rows"),
        ({"a": np.ones((2, 3, 4))}, r"shape \[2, 3, 4\]"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(tmp_path, arrays, message):
    with pytest.raises(ValueError, match=message):
        ms.load(save(tmp_path, arrays))


def test_two_files_of_one_video_are_refused(tmp_path):
    write_h5(save(tmp_path, {"a": X}) / "a.h5", features=X)
    with pytest.raises(ValueError, match=r"a\.h5 and a\.npy are both 'a'"):
        ms.load(tmp_path)


@pytest.mark.parametrize("name", ["it's $a.pkl", "a.npy"])
def test_a_pickle_is_refused_with_a_line_that_converts_it(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        pickle.dump(X, file) if name.endswith("pkl") else np.save(file, X.astype(object))
    with pytest.raises(ValueError, match="is a pickle") as refusal:
        ms.load(tmp_path)
    line = re.search("python (-c .*)", str(refusal.value))[1]
    subprocess.run(f"{sys.executable} {line}", shell=True, check=True)
    np.testing.assert_allclose(ms.load(tmp_path / "converted").bags.features, X, rtol=1e-6)


def test_a_folder_that_cannot_fit_is_refused_with_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "capacity", lambda: 1000)
    with pytest.raises(ValueError, match=r"GB of memory.*features\.npy"):
        ms.load(save(tmp_path, {str(number): X for number in range(50)}))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("long.npy", np.save),
        ("long.npz", lambda path, x: np.savez_compressed(path, features=x)),
        ("long.h5", lambda path, x: write_h5(path, features=x)),
        ("long.safetensors", lambda path, x: save_file({"features": x}, path)),
    ],
)
def test_one_file_that_cannot_fit_is_refused_and_not_left_out(tmp_path, monkeypatch, name, write):
    write(tmp_path / name, np.tile(X, (5000, 1)))
    monkeypatch.setattr(memory, "capacity", lambda: 100_000)
    with pytest.raises(ValueError, match="GB of memory") as refusal:
        ms.load(save(tmp_path, {"short": X}), on_failed=print)
    assert "damaged" not in str(refusal.value)


def test_a_damaged_archive_is_left_out_by_name(tmp_path):
    for name in "ab":
        np.savez(tmp_path / name, features=X)
    (tmp_path / "b.npz").write_bytes((tmp_path / "b.npz").read_bytes()[:-30])
    data = ms.load(tmp_path, on_failed=print)
    assert list(data.ids) == ["a"]
    assert "damaged" in data.failed["b"]


def test_text_with_a_bad_value_is_named(tmp_path):
    np.savetxt(tmp_path / "a.txt", X)
    (tmp_path / "b.txt").write_text("0.1 x 0.3\n" + "0.1 0.2 0.3\n" * 3)
    assert "line 1" in ms.load(tmp_path, on_failed=print).failed["b"]


@pytest.mark.parametrize(("column", "cause"), [(0, "frame number"), (3, "copy of the label")])
def test_bookkeeping_is_no_feature(tmp_path, column, cause):
    x = np.tile(X, (3, 1))
    extra = [np.arange(12)] * 2 if column == 0 else [1, 0]
    save(
        tmp_path,
        {f"{c}/a": np.insert(x, column, e, 1) for c, e in zip(("yes", "no"), extra, strict=True)},
    )
    with pytest.raises(ValueError, match=f"{cause}. Pass --ignore_columns {column + 1}"):
        ms.load(tmp_path)
    assert_bags(ms.load(tmp_path, ignore_columns=[column + 1]), {"no/a": x, "yes/a": x})
    assert ms.load(tmp_path, feature_columns=[column + 1]).bags.dim == 4


@pytest.mark.parametrize("index", [True, False])
def test_the_numbered_header_of_pandas_is_no_shot(tmp_path, index):
    pd.DataFrame(np.c_[X, X]).to_csv(tmp_path / "a.csv", index=index)
    assert_bags(ms.load(tmp_path), {"a": np.c_[X, X]})


def test_text_may_be_very_wide(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.tile(X, 2000))
    assert_bags(ms.load(tmp_path), {"a": np.tile(X, 2000)})


def test_numbered_videos_are_no_crops_and_a_preview_is_no_data(tmp_path):
    (tmp_path / "preview.gif").touch()
    bags = {"a": X, "b": X, "cam__1": X, "cam__2": -X}
    assert_bags(ms.load(save(tmp_path, bags)), bags)


def test_a_model_gets_its_streams_in_its_order_or_refuses(tmp_path):
    save(tmp_path, {"a_rgb": X, "a_flow": -X})
    model = Inputs.of(ms.load(tmp_path, streams=["flow", "rgb"]))
    np.testing.assert_allclose(model.bags_of(ms.load(tmp_path)).features, np.c_[-X, X], rtol=1e-6)
    with pytest.raises(ValueError, match="'rgb_0'"):
        Inputs.of(ms.load(tmp_path, streams=["rgb"])).bags_of(ms.load(tmp_path, streams=["flow"]))


def test_a_text_table_whose_first_bag_is_long_is_still_a_table(tmp_path):
    (tmp_path / "d.txt").write_text("0 0 0.5 0.25\n" * 300 + "1 1 0.75 0.5\n" * 3)
    assert ms.load(tmp_path / "d.txt").bags.lengths.tolist() == [300, 3]
