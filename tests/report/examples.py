"""Small generated videos, and a detector for them that costs no training."""

import io

import numpy as np
from PIL import Image

import milsri_jax as ms
from milsri_jax.methods.search import Model
from milsri_jax.pipeline.event_detector import EventDetector

EVENTS = ("fire", "<img src=x onerror=alert(1)> $\\costs$ </script>")
LENGTHS = np.tile([3, 5, 8], 16)


def make_videos(seed, prefix):
    """48 generated videos. Of the positives, 0-11 and 12-23, shots 1 and 2 show the event."""
    rng = np.random.default_rng(seed)
    labels = np.arange(48)[:, None] // 12 == np.arange(2)
    bags = [rng.normal(size=(length, 4)).astype(np.float32) for length in LENGTHS]
    for bag, own in zip(bags, labels, strict=True):
        bag[1:3, :2] += 3.5 * own
    position = np.concatenate([np.arange(length) for length in LENGTHS])
    return ms.Dataset(
        ms.Bags.from_list(bags),
        labels,
        ids=[f"{prefix}{video:02d}" for video in range(48)],
        events=EVENTS,
        shot_times=np.c_[position, position + 1] * 0.48,
        thumbnails=[grey_jpeg(row) for row in range(len(position))],
    )


def grey_jpeg(level):
    """Each row's thumbnail has the row's number as its grey level."""
    file = io.BytesIO()
    Image.new("L", (16, 9), level).save(file, "jpeg", quality=100)
    return file.getvalue()


def make_training_set():
    """Video 40 shows fire, but is labelled negative."""
    data = make_videos(0, "old_")
    features = np.array(data.bags.features)
    features[data.bags.starts[40] + 1, 0] = 9
    return data.replace(bags=ms.Bags.from_packed(features, LENGTHS))


def make_detector(training):
    """Event e scores a shot by its feature e."""
    features, rng, by_event = np.asarray(training.bags.features), np.random.default_rng(2), {}
    pairs = np.array([(0.1, 0.1, 0.9), (0.5, 1, 0.8)])
    for e, (event, signs) in enumerate(zip(EVENTS, training.signs, strict=True)):
        selected = np.array([[64, 192], [20, 150]])
        model = Model(None, features.mean(0), 0.6 * np.eye(4, dtype="f4")[e], -1.0, selected)
        best = np.maximum.reduceat(features[:, e], np.cumsum(LENGTHS) - LENGTHS)
        held_out = 0.6 * best - 1.2 + 0.5 * rng.standard_normal(48, "f4")
        by_event[event] = EventDetector(ms.Settings(), model, 3.0, 0.5, signs, held_out, pairs)
    return ms.Detector(by_event, "milsri", 4, None, training.ids)
