"""Generated files in the layouts of the video benchmarks."""

import numpy as np
import pytest

import milsri_jax as ms

XD = ["Bad.Boys.1995__#00-26-51_00-27-53_label_B2-G-0", "v=8cTqh9tMz_I__#1_label_A"]
XD_EVENTS = {"explosion": XD[:1], "shooting": XD[:1]}
UCF = ["Abuse001_x264", "Normal_Videos950_x264", "Normal_Videos_944_x264"]


@pytest.fixture
def load(tmp_path):
    """Features of these names, with the first of these files for labels."""

    def load(names, files):
        (tmp_path / "features").mkdir()
        for name in names:
            np.save(tmp_path / f"features/{name}.npy", np.ones((2, 3)))
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        return ms.load(tmp_path / "features", next((tmp_path / name for name in files), None))

    return load


def positives(data):
    ids = np.array(data.ids)
    return {e: ids[own].tolist() for e, own in zip(data.events, data.labels.T, strict=True)}


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"rgb.list": "".join(f"/home/x y/{name}__{n}.npy\n" for name in XD for n in (0, 1))},
        {"annotations.txt": f"{XD[0]}.mp4 0 300 512 900\n{XD[1]} 20 30\n"},
        {
            "xd.csv": f"path,label\r\n/d/{XD[0]}__0.npy,B2-G-0\r\n/d/{XD[0]}__1.npy,B2-G-0\r\n"
            f"/d/{XD[1]}__0.npy,A\r\n"
        },
    ],
)
def test_xd_violence(load, files):
    assert positives(load([f"{name}__{n}" for name in XD for n in (0, 1)], files)) == XD_EVENTS


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"ucf-i3d.list": "".join(f"D:\\my data\\{name}_i3d.npy\r\n" for name in UCF)},
        {
            "t.txt": f"{UCF[0]}.mp4  Abuse  1  9  -1  -1  \n"
            + "".join(f"{n}.mp4  Normal  -1  -1  -1  -1\n" for n in UCF[1:])
        },
    ],
)
def test_ucf_crime(load, files):
    assert positives(load([f"{name}_i3d" for name in UCF], files)) == {"Abuse": UCF[:1]}


def test_a_training_list_brings_its_test_list(load):
    files = {
        "Anomaly_Train.txt": f"Abuse/{UCF[0]}.mp4\nTraining_Normal_Videos_Anomaly/{UCF[1]}.mp4"
    }
    data = load(UCF, files | {"Anomaly_Test.txt": f"Testing_Normal_Videos_Anomaly/{UCF[2]}.mp4\n"})
    assert (positives(data), data.split.tolist()) == (
        {"Abuse": UCF[:1]},
        ["train", "train", "test"],
    )


@pytest.mark.parametrize("separator", [",", " "])
def test_a_table_outranks_what_names_say(load, separator):
    table = "".join(f"{name}{separator}{label}\n" for name, label in zip(UCF, "010", strict=True))
    assert positives(load(UCF, {"labels.txt": table})) == {"positive": UCF[1:2]}


def test_a_list_without_labels_says_so(load):
    with pytest.raises(ValueError, match="not their labels"):
        load(["01_0014", "13_007"], {"sh.list": "/x/01_0014_i3d.npy\n/x/13_007_i3d.npy\n"})


def test_ccv(load):
    files = {"trainLabel.txt": "0 1 \n0 0 \n", "trainVidID.txt": "-aB\n-Ab_\n"}
    files |= {"testLabel.txt": "1 1 \n", "testVidID.txt": "007\n", "categoryName.txt": "Cat\nDog\n"}
    data = load(["-aB", "-Ab_", "007"], files)
    assert positives(data) == {"Cat": ["007"], "Dog": ["-aB", "007"]}
    assert data.split.tolist() == ["train", "train", "test"]


def test_ccv_files_of_different_lengths_are_refused(load):
    with pytest.raises(ValueError, match="for each of the 2 lines"):
        load(["a"], {"trainLabel.txt": "0 1\n", "trainVidID.txt": "a\nb\n"})


@pytest.mark.parametrize(
    "files",
    [
        {
            "X_JudgementMD.csv": '"ClipID","EventID","INSTANCE_TYPE"\n"007","E006","positive"\n'
            '"007","E007","near_miss"\n"07","E007","positive"\n"08","NULL","miss"\n',
            "X_ClipMD.csv": '"ClipID","MEDIA_FILE"\n"007","HVC007.mp4"\n"09","HVC09.mp4"\n',
        },
        {"X_Ref.csv": "TrialID,Targ\n007.E006,y\n007.E007,n\n07.E007,y\n08.E006,n\n09.E006,n\n"},
    ],
)
def test_trecvid_med(load, files):
    data = load(["HVC007", "HVC07", "HVC08", "HVC09"], files)
    assert positives(data) == {"E006": ["HVC007"], "E007": ["HVC07"]}


def test_a_med_judgement_that_is_unknown_is_refused(load):
    with pytest.raises(ValueError, match="line 2 has 'postive'"):
        load(["1"], {"j.csv": "ClipID,EventID,INSTANCE_TYPE\n1,E1,postive\n"})
