"""The `.npz`, the folder of `.npy` files, and the `.mat`."""

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io

import milsri_jax as ms
from milsri_jax.data import packed

X = np.arange(8, dtype=np.float32).reshape(4, 2)


class Trap:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.fixture(params=["npz", "compressed", "folder"])
def save(request, tmp_path):
    def save(**arrays):
        arrays = {"features": X, "lengths": [3, 1]} | arrays
        if request.param == "folder":
            for name, array in arrays.items():
                np.save(tmp_path / name, array)
            return tmp_path
        (np.savez if request.param == "npz" else np.savez_compressed)(tmp_path / "d.npz", **arrays)
        return tmp_path / "d.npz"

    return save


def test_a_dataset_survives_the_round_trip(save):
    data = ms.Dataset(
        ms.Bags.from_packed(X, [3, 1]),
        [[1, 0], [0, 1]],
        ids=["é", "007"],
        events=["fall", "fight"],
        use=[[1, 0], [1, 1]],
        groups=["g", "g"],
        shot_times=X + 1,
        shot_labels=[[1, 0], [0, 0], [-1, 0], [0, 1]],
        feature_names=["u", "v"],
    )
    arrays = packed.arrays_of(data)
    assert len(arrays) == 10
    np.testing.assert_equal(packed.arrays_of(ms.load(save(**arrays))), arrays)


def test_shot_truth_becomes_each_events_shot_labels(save):
    data = ms.load(save(labels=[[1, -1], [-1, 1]], shot_truth=[-1, 0, -1, 1]))
    assert data.shot_labels.T.tolist() == [[0, 1, 0, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "u1", jnp.bfloat16])
def test_any_real_type_and_memory_order_gives_the_same_values(save, dtype):
    data = ms.load(save(features=np.asfortranarray(X.astype(dtype))))
    assert data.bags.features.tolist() == X.tolist()


def test_names_stored_as_bytes_or_as_a_scalar_are_text(save):
    data = ms.load(save(ids=np.array([b"a", "é".encode()]), labels=[1, 0], events="fall"))
    assert (data.ids, data.events) == (("a", "é"), ("fall",))


@pytest.mark.parametrize("name", ["features", "ids"])
def test_nothing_is_unpickled(save, tmp_path, name):
    path = save(**{name: np.array([Trap(tmp_path / "sprung")] * 2)})
    with pytest.raises(ValueError, match=f"`{name}` is (pickled|.*not a plain array)"):
        ms.load(path)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"lengths": [3, 2]}, "add up to 5"),
        ({"lengths": [4, 0], "ids": ["a", "b"]}, "'b' is empty"),
        ({"features": np.where(X == 7, np.nan, X), "ids": ["a", "b"]}, "'b', shot 0.* is nan"),
        ({"labels": [1, 0, 1]}, "labels has shape"),
        ({"labels": ["a", "b"]}, "labels must be finite"),
        ({"ids": ["a", "a"]}, "'a' repeats"),
        ({"shot_truth": 1}, "shot_truth has shape"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(save, arrays, message):
    with pytest.raises(ValueError, match=message):
        ms.load(save(**arrays))


def test_a_file_that_was_cut_short_is_called_damaged(save):
    path = save()
    file = path / "features.npy" if path.is_dir() else path
    file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(ValueError, match="damaged"):
        ms.load(path)


def test_a_folder_is_mapped_and_not_copied(tmp_path):
    np.save(tmp_path / "features", X)
    np.save(tmp_path / "lengths", [3, 1])
    data = ms.load(tmp_path)
    if next(iter(data.bags.features.devices())).platform != "cpu":
        pytest.skip("an accelerator holds its own copy")
    np.load(tmp_path / "features.npy", mmap_mode="r+")[0, 0] = 9
    assert np.asarray(data.bags.features)[0, 0] == 9


def test_a_mat_bag_gathers_its_rows_and_is_positive_if_any_is(tmp_path):
    variables = {"features": X, "bag_ids": [7, 3, 7, 3], "labels": [-1, -1, 1, -1]}
    scipy.io.savemat(tmp_path / "d.mat", variables)
    data = ms.load(tmp_path / "d.mat")
    assert data.ids == ("3", "7")
    assert data.bags.features.tolist() == X[[1, 3, 0, 2]].tolist()
    assert data.labels.tolist() == [[False], [True]]


def test_text_labels_in_a_mat_are_refused(tmp_path):
    variables = {"features": X, "bag_ids": [1, 1, 2, 2], "labels": list("yynn")}
    scipy.io.savemat(tmp_path / "d.mat", variables)
    with pytest.raises(ValueError, match="labels must be"):
        ms.load(tmp_path / "d.mat")
