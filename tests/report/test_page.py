"""What the page holds. test_browser.py covers what it shows."""

import base64
import dataclasses
import gzip
import io
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

import milsri_jax as ms
from milsri_jax.report import content, write_report


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Writes a report, without its slow charts, and reads back what it embeds."""
    monkeypatch.setattr(content, "event_charts", lambda *_: {})

    def write(detector, data, **options):
        summary = write_report(detector, data, tmp_path / "r.html", **options)
        html = (tmp_path / "r.html").read_text(encoding="utf-8")
        blocks = dict(re.findall(r'<script type="[^"]+" id="([^"]+)">(.*?)</script>', html))
        pictures = json.loads(blocks.pop("pictures"))
        shared, *events = (
            json.loads(gzip.decompress(base64.b64decode(b))) for b in blocks.values()
        )
        return SimpleNamespace(
            summary=summary, html=html, pictures=pictures, events=events, fire=events[0], **shared
        )

    return write


def fire_scores(detector, data):
    """Each video's shot scores, without `predict`."""
    model = detector.by_event["fire"].model
    scores = (np.asarray(data.bags.features) - model.centre) @ model.w + model.b
    return np.split(scores, np.asarray(data.bags.starts[1:]))


def subset(data, videos):
    bags = np.split(np.asarray(data.bags.features), np.asarray(data.bags.starts[1:]))
    return ms.Dataset(
        ms.Bags.from_list([bags[video] for video in videos]),
        data.labels[videos],
        ids=np.array(data.ids)[videos],
        events=data.events,
    )


def test_new_videos_are_ranked_and_measured_as_a_test(written, detector, new):
    page, scores = written(detector, new), fire_scores(detector, new)
    best = np.array([shots.max() for shots in scores])
    assert page.fire["ranking"]["video"] == np.argsort(-best).tolist()
    assert page.fire["basis"] == "test"
    assert page.fire["ap"] == pytest.approx(average_precision_score(new.labels[:, 0], best))
    for video, shots in enumerate(scores):
        assert page.fire["timelines"][str(video)]["score"] == pytest.approx(shots, abs=0.006)
    assert (page.seen, page.fire["kinds"]) == ([], None)


def test_every_thumbnail_is_that_of_its_shot(written, detector, new, training):
    pictures = written(detector, new, training_data=training).pictures
    assert {key[0] for key in pictures} == {"0", "1"}
    for key, picture in pictures.items():
        _, video, shot = map(int, key.split("/"))
        level = Image.open(io.BytesIO(base64.b64decode(picture))).getpixel((0, 0))
        assert level == np.asarray(new.bags.starts)[video] + shot


@pytest.mark.parametrize("form", ["as it was", "reversed", "renamed", "unlabelled"])
def test_training_data_is_recognised_and_measured_on_held_out_scores(
    written, detector, training, form
):
    data = {
        "as it was": training,
        "reversed": subset(training, np.arange(48)[::-1]),
        "renamed": training.replace(ids=None),
        "unlabelled": training.replace(labels=None, events=None, use=None),
    }[form]
    page, own = written(detector, data), detector.by_event["fire"]
    assert len(page.seen) == 48
    assert page.fire["basis"] == "held out"
    expected = average_precision_score(training.labels[:, 0], own.held_out_scores)
    assert page.fire["ap"] == pytest.approx(expected)

    by_video = fire_scores(detector, training)
    for sign, videos in ((1, by_video[:12]), (-1, by_video[12:])):
        loss = 1 - sign * np.concatenate(videos)
        counts = np.histogram(loss, [-np.inf, own.settings.lam, 1, np.inf])[0].tolist()
        kinds = [page.fire["kinds"][f"{k}{sign:+}"] for k in ("reliable", "ambiguous", "noisy")]
        assert [kind["total"] for kind in kinds] == counts
        assert kinds[2]["score"][0] == pytest.approx(sign * (1 - loss.max()), abs=0.006)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"scaling": "none"}, {"kernel": "rbf", "scaling": "columns"}])
def test_a_trained_model_knows_its_training_set(written, training, new, settings):
    def distant(data):  # far from 0, where float32 rounds the mean
        bags = ms.Bags.from_packed(data.bags.features + 3000, data.bags.lengths)
        return data.replace(bags=bags, ids=None, use=np.arange(48) < 45)

    detector = ms.train(distant(training), search="none", folds=2, rounds=2, **settings)
    page = written(detector, distant(training))
    assert (page.seen, page.fire["basis"]) == (list(range(45)), "held out")
    assert written(detector, distant(new)).seen == []


def test_equal_numbers_shapes_and_labels_do_not_make_training_data(written, detector, new):
    numbered = dataclasses.replace(detector, training_ids=tuple(map(str, range(48))))
    page = written(numbered, new.replace(ids=None))
    assert (page.seen, page.fire["basis"], page.fire["kinds"]) == ([], "test", None)
    assert 'id="same-number"' in page.html
    with pytest.raises(ValueError, match="not what the model was trained on"):
        written(numbered, new, training_data=new.replace(ids=None))


def test_a_shared_name_counts_as_trained_on_until_the_features_are_compared(
    written, detector, training, new
):
    bags = [np.asarray(data.bags.features) for data in (training, new)]
    mixed = new.replace(  # video 0 is a training video, and video 1 only has the name of one
        bags=ms.Bags.from_packed(np.r_[bags[0][:3], bags[1][3:]], new.bags.lengths),
        ids=training.ids[:2] + new.ids[2:],
    )
    assert written(detector, mixed, training_data=training).seen == [0]
    page, best = written(detector, mixed), [shots.max() for shots in fire_scores(detector, new)]
    assert page.seen == [0, 1]
    assert page.fire["ap"] == pytest.approx(average_precision_score(new.labels[2:, 0], best[2:]))


def test_the_wrong_label_comes_first(written, detector, new, training):
    worst = written(detector, new, training_data=training).fire["doubts"]["rows"][0]
    assert (worst["name"], worst["label"], worst["timeline"]["best"][0]) == ("old_40", -1, 1)


def test_labels_for_other_events_are_not_used(written, detector, new):
    page = written(detector, new.replace(events=["FIRE", "rain"]))
    assert [event["basis"] for event in page.events] == ["test", "held out"]
    assert 'id="foreign-labels"' in written(detector, new.replace(events=["sun", "rain"])).html


def test_videos_that_could_not_be_read_are_named_as_text(written, detector, new):
    assert "&lt;b&gt;.mp4" in written(detector, new.replace(failed={"<b>.mp4": "is empty"})).html


def test_limits_keep_the_top_videos_and_the_missed_ones(written, detector, new):
    worst = np.argmin([shots.max() for shots in fire_scores(detector, new)])
    data = new.replace(labels=np.arange(48) == worst, events=["fire"], use=None)
    page = written(detector, data, events=["fire"], timeline_shots=30, thumbnail_megabytes=0.002)
    timelines, top = page.fire["timelines"], page.fire["ranking"]
    assert {str(worst), *map(str, top["video"][:2])} <= timelines.keys()
    assert sum(len(timeline["shot"]) for timeline in timelines.values()) <= 30
    assert len(top["video"]) == 48
    assert f"0/{top['video'][0]}/{top['shot'][0]}" in page.pictures
    assert sum(map(len, page.pictures.values())) <= 2000
    assert "limited to 0.002 MB" in page.html


def test_a_long_padded_video_keeps_its_peaks(written, detector):
    features, mask = np.zeros((2, 1000, 4), np.float32), np.ones((2, 1000), bool)
    features[0, [17, 500, 998], 0] = 8, 9, 7
    mask[0, 3], mask[1, 1:] = False, False
    timelines = written(detector, ms.Dataset(ms.Bags.from_padded(features, mask))).fire["timelines"]
    long = timelines["0"]
    assert [long["shot"][bar] for bar in long["best"]] == [500, 17, 998]
    assert (len(long["shot"]), timelines["1"]["shot"]) == (200, [0])


def test_a_model_without_validation_gives_no_figure(written, detector, training):
    own = detector.by_event["fire"]._replace(held_out_scores=np.full(48, np.nan))
    fire = written(dataclasses.replace(detector, by_event={"fire": own}), training).fire
    assert (fire["basis"], fire["ap"], fire["doubts"]) == (None, None, None)


@pytest.mark.parametrize("text", ["<!DOCTYPE html>\n<p>mine", "\nmine"])
def test_only_a_report_is_replaced(written, detector, new, tmp_path, text):
    assert written(detector, new).html == written(detector, new).html
    (tmp_path / "r.html").write_text(text)
    with pytest.raises(ValueError, match="left as it is"):
        written(detector, new)
    assert (tmp_path / "r.html").read_text() == text


def test_a_failed_write_leaves_the_earlier_report(written, detector, new, tmp_path, monkeypatch):
    earlier = written(detector, new).html

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        written(detector, new, title="later")
    assert [file.read_text(encoding="utf-8") for file in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize("options", [{"events": ["rain"]}, {"timeline_shots": -1}])
def test_bad_options_are_named(written, detector, new, options):
    with pytest.raises(ValueError, match=r"rain|timeline_shots"):
        written(detector, new, **options)
