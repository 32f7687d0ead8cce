import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import milsri_jax as ms
from milsri_jax.cli import flags, main
from milsri_jax.data import annotations
from milsri_jax.data.packed import arrays_of
from milsri_jax.methods.search import Model
from milsri_jax.pipeline.event_detector import EventDetector

# A shot's two features are its scores for the two events.
FALL = [[-1, 0.5, 3, -1, 0.5, -1], [-1, -1, -1, -1, 0.2, 2], [1.5, -1, -1, -1, -1, -1], [-1] * 6]
FIGHT = [[-1] * 6, [-1] * 6, [-1] * 6, [-1, 4, 4, -1, 2, -1]]
TRUTH = "video,event,start,end\na,fall,10,30\nb,Fall,52,60\nd.mp4,fight,10,30\nc,normal,,\n"


@pytest.fixture(scope="module")
def detector():
    def event(w):
        model = Model(None, np.zeros(2, "f4"), np.float32(w), 0.0, np.ones((2, 2), int))
        held_out = np.int8([1, -1]), np.float32([2, 0]), np.zeros((0, 3))
        return EventDetector(ms.Settings(), model, 1.0, 1.0, *held_out)

    return ms.Detector(
        {"fall": event([1, 0]), "fight": event([0, 1])}, "milsri", 2, None, ("x", "y")
    )


@pytest.fixture(scope="module")
def data():
    return ms.Dataset(ms.Bags.from_list(np.stack([FALL, FIGHT], 2)), ids="abcd")


@pytest.fixture
def evaluate(detector, data, tmp_path):
    def run(text, data=ms.with_stride(data, 10)):  # noqa: B008
        (tmp_path / "truth.csv").write_text(text)
        return ms.evaluate(detector, data, tmp_path / "truth.csv")

    return run


def test_segments_are_runs_above_zero_that_reach_the_threshold(detector, data):
    table = ms.segments(detector, detector.predict(ms.with_stride(data, 10)))
    assert table.drop(columns="probability").values.tolist() == [
        ["a", "fall", 3, 10, 30, 1, 2],
        ["b", "fall", 2, 40, 60, 4, 5],  # it does not run on into the next video
        ["c", "fall", 1.5, 0, 10, 0, 0],
        ["d", "fight", 4, 10, 30, 1, 2],
        ["d", "fight", 2, 40, 50, 4, 4],
    ]


def test_no_detection_gives_an_empty_table(detector, data):
    quiet = ms.Bags.from_packed(-np.ones((24, 2)), data.bags.lengths)
    assert ms.segments(detector, detector.predict(quiet)).shape == (0, 8)


def test_measures_of_when(evaluate):
    report, frames = evaluate(TRUTH), np.zeros((2, 4, 60), bool)
    frames[0, 0, 10:30] = frames[0, 1, 52:60] = frames[1, 3, 10:30] = True
    scores = np.repeat([FALL, FIGHT], 10, axis=2)
    for measures, truth, score in (
        (report["events"]["fall"], frames[0].ravel(), scores[0].ravel()),
        (report["any_event"], frames.any(0).ravel(), scores.max(0).ravel()),
    ):
        assert measures["frame_auc"] == pytest.approx(roc_auc_score(truth, score))
        assert measures["frame_ap"] == pytest.approx(average_precision_score(truth, score))
    assert (report["map@0.4"], report["map@0.5"]) == (1, 0.75)  # b's IoU is 8 / 20
    assert report["any_event"]["ap@0.5"] == pytest.approx(2 / 3)
    assert report["events"]["fall"]["positives"] == 2


@pytest.mark.parametrize(
    "text",
    [
        "a,fall.,10,30\nb,fall,52,60\nd,fight,10,30\n",
        "Test\n\nEnd frame;Start frame;Video;Label\r\n"
        "30,0;10,0;a;FALL\r\n60;52;b;fall\r\n30;10;d;fight",
        "a.mp4  Fall  11  30  -1  -1  \nb.mp4  Fall  53  60  -1  -1  \n"
        "c.mp4  Normal  -1  -1  -1  -1  \nd.mp4  Fight  11  30  -1  -1  \n",
    ],
    ids=["no header", "from a spreadsheet", "UCF-Crime"],
)
def test_every_layout_gives_the_same_report(evaluate, text):
    assert evaluate(text) == evaluate(TRUTH)


def test_intervals_in_seconds_count_frames_where_they_are_known(evaluate, data):
    framed = ms.with_stride(data, 10)
    rate = np.repeat([10, 2, 1, 5], 6)[:, None]
    seconds = "video,event,start,end\na,fall,1,3\nb,fall,26,30\nd,fight,2,6\n"
    report = evaluate(seconds, framed.replace(shot_times=framed.shot_frames / rate))
    assert report["any_event"] == pytest.approx(evaluate(TRUTH)["any_event"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRUTH.replace("10,30", "30,10"), "line 2 has an interval that is negative or empty"),
        (TRUTH.replace("Fall", "?"), "line 3 has an interval but no event"),
        (TRUTH.replace("Fall", "fall|fight"), "several events"),
        (TRUTH.replace("52,60", ","), "line 3"),
        (TRUTH.replace("52,60", "520,600"), "from 520 in 'b', which ends at 60"),
        ("x,fall,1,2\ny,fall,1,2\n", "no row for 4 of the 4 videos"),
        ("a Fall 11 30 -1 -1\nb Fall 1 9 -1 -1\n", "no row for 2 of the 4 videos"),
        ("a,riot,1,2\nb,riot,1,2\n", "no interval of fall, fight"),
        ("a,1,2,5,9\nb,1,2,5,9\n", "not clear what its columns are"),
    ],
)
def test_truth_that_does_not_fit_is_refused(evaluate, text, message):
    with pytest.raises(ValueError, match=message):
        evaluate(text)


def test_a_labelled_video_needs_an_interval_and_rows_need_a_stride(evaluate, data):
    labelled = ms.with_stride(data, 10).replace(labels=[1, 1, 1, 0], events=["fall"], use=None)
    with pytest.raises(ValueError, match="'c' is labelled 'fall'"):
        evaluate(TRUTH, labelled)
    with pytest.raises(ValueError, match="--stride"):
        evaluate(TRUTH, data)


def test_reads_ucf_crimes_annotations(shared_data):
    path = shared_data / "video_features/ucf_crime_c3d/Temporal_Anomaly_Annotation.txt"
    table = annotations.read(path)
    timed = ~np.isnan(table.intervals[:, 0])
    assert (len(set(table.videos)), len(set(np.array(table.videos)[timed]))) == (290, 140)
    assert (table.events[0], table.intervals[0].tolist()) == ("Abuse", [164, 240])
    assert len(set(table.events[timed])) == 13


def test_the_commands_write_segments_and_measure_them(
    detector, data, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    detector.save("model")
    np.savez("data.npz", **arrays_of(data))
    (tmp_path / "truth.csv").write_text(TRUTH)

    def milsri(line):
        common = "--model model --data data.npz --stride 10"
        assert main.main(flags.parse(f"milsri {line} {common}".split())) == 0
        return capsys.readouterr().out

    for _ in range(2):  # an earlier output may be replaced
        milsri("predict --out ranked.csv --segments when.csv")
    assert pd.read_csv("when.csv")["start"].tolist() == [10, 40, 0, 10, 40]
    assert pd.read_csv("ranked.csv").iloc[0][["start", "end"]].tolist() == [20, 30]
    assert json.loads(milsri("evaluate --truth truth.csv --json"))["map@0.5"] == 0.75
    assert "(any event)" in milsri("evaluate --truth truth.csv")
    assert json.loads(milsri("evaluate --truth when.csv --json"))["map@0.7"] == 1


@pytest.mark.slow
def test_cross_validation_finds_planted_intervals(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 5, 8))
    x[::2, 1:3, 0] += 8
    rows = "".join(f"{video},jump,16,48\n" for video in range(0, 60, 2))
    (tmp_path / "truth.csv").write_text(rows)
    data = ms.with_stride(ms.Dataset(ms.Bags.from_list(x)), 16)
    report = ms.cross_validate(data, folds=3, truth=tmp_path / "truth.csv", search="none")
    assert list(report["events"]) == ["jump"]
    assert min(report["frame_auc"], report["map@0.5"]) > 0.9
