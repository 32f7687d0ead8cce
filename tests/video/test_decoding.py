import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from milsri_jax.video.decoding import VideoError, decode
from tests import video_files as files


def starts(path):
    return [span.start for span, _ in decode(path)]


def remux(source, target, keep=lambda number: True, stamp=lambda packet: None):
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(old.demux(video=0)):
            if packet.size and keep(number):
                stamp(packet)
                packet.stream = stream
                new.mux(packet)
    return target


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *((suffix, "libx264") for suffix in ("mp4", "mov", "mkv", "ts", "flv")),
        ("avi", "libx264"),  # B-frames, but no presentation times
        ("h264", "libx264"),  # no timestamps at all
        ("avi", "mjpeg"),
        ("webm", "libvpx"),
        ("ts", "mpeg2video"),
        ("asf", "mpeg4"),
    ],
)
def test_every_format_gives_its_frames_in_order_with_their_times(tmp_path, suffix, codec):
    levels = np.arange(20, 240, 10)
    frames = np.concatenate([files.flat(level, 1) for level in levels])
    how = {"pix_fmt": "yuvj420p"} if codec == "mjpeg" else {}
    path = files.write_video(tmp_path / f"a.{suffix}", frames, 50, codec=codec, **how)
    spans, pictures = zip(*decode(path), strict=True)
    ticks = np.arange(len(levels) + 1) / 50
    np.testing.assert_allclose(spans, np.c_[ticks[:-1], ticks[1:]], atol=1e-6)
    shown = [picture.to_ndarray(format="rgb24").mean() for picture in pictures]
    np.testing.assert_allclose(shown, levels, atol=4)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_times_follow_a_variable_rate(tmp_path, suffix):
    times = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.5], 20))
    times -= times[0]
    path = files.write_video(tmp_path / f"a.{suffix}", files.scene(0, 20), times=times)
    spans = np.array([span for span, _ in decode(path)])
    np.testing.assert_allclose(spans[:, 0], times, atol=1e-3)
    np.testing.assert_array_equal(spans[:-1, 1], spans[1:, 0])


def test_a_broadcast_clock_counts_from_the_start_of_playback(tmp_path):
    path = files.write_video(tmp_path / "a.ts", files.scene(0, 3), times=[5000, 5000.04, 5000.2])
    np.testing.assert_allclose(starts(path), [0, 0.04, 0.2], atol=1e-6)


def test_an_edit_list_delays_the_first_frame(shared_data):
    times = starts(shared_data / "video_shots/pyscenedetect/delayed_start.mp4")
    assert (len(times), times[0]) == (24, pytest.approx(1.075))


def test_frames_that_an_edit_list_hides_are_no_truncation(tmp_path):
    def five_frames_early(packet):
        shift = int(Fraction(5, 25) / packet.time_base)
        packet.pts, packet.dts = packet.pts - shift, packet.dts - shift

    whole = files.write_video(tmp_path / "a.mp4", files.scene(0, 30, pan=1))
    trimmed = remux(whole, tmp_path / "b.mp4", stamp=five_frames_early)
    np.testing.assert_allclose(starts(trimmed), np.arange(25) / 25)


def test_a_repeated_timestamp_delays_no_later_frame(tmp_path):
    def third_as_second(packet):
        packet.pts = packet.dts = 40 if packet.pts == 80 else packet.pts

    whole = files.write_video(tmp_path / "a.mkv", files.scene(0, 5), options={"bf": "0"})
    times = starts(remux(whole, tmp_path / "b.mkv", stamp=third_as_second))
    np.testing.assert_allclose(times, [0, 0.04, 0.06, 0.12, 0.16])


def test_a_recording_that_begins_between_keyframes_starts_at_the_next(tmp_path):
    options = {"g": "10", "bf": "0", "sc_threshold": "0"}
    whole = files.write_video(tmp_path / "a.ts", files.scene(0, 30, pan=1), options=options)
    late = remux(whole, tmp_path / "b.ts", keep=lambda number: number >= 4)
    assert len(starts(late)) == 20


def test_the_size_may_change_and_the_clock_restart(tmp_path):
    path = files.write_size_change(
        tmp_path / "a.ts", files.scene(0, 6), files.scene(1, 4, (96, 80))
    )
    assert [picture.width for _, picture in decode(path)] == [64] * 6 + [80] * 4
    np.testing.assert_allclose(starts(path), np.arange(10) / 25, atol=1e-6)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv"])
def test_sound_that_outlasts_the_picture_is_no_truncation(tmp_path, suffix):
    path = files.write_video(tmp_path / f"a.{suffix}", files.scene(0, 10), sound=3)
    assert len(starts(path)) == 10


@pytest.mark.parametrize(
    "name", ["a b.mp4", "#1.mp4", "-x.mp4", "concat:a.mp4", "12:30.mp4", "%03d.png", "ü", "\udcff"]
)
def test_odd_names_are_only_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    files.write_video("plain.mp4", files.scene(0, 1)).rename(name)
    assert [tuple(span) for span, _ in decode(name)] == [(0, 0.04)]


@pytest.mark.parametrize("keep", [0.4, 0.8])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv", "ts"])
def test_a_truncated_file_is_refused(tmp_path, suffix, keep):
    with pytest.raises(VideoError, match=rf"a\.{suffix} is .*truncated"):
        starts(files.write_truncated(tmp_path / f"a.{suffix}", keep))


def test_an_mp4_that_lacks_only_its_last_frame_is_refused(tmp_path):
    path = files.write_truncated(tmp_path / "a.mp4", keep=1)
    with av.open(str(path)) as container:
        last = max(packet.pos for packet in container.demux() if packet.size)
    os.truncate(path, last)
    with pytest.raises(VideoError, match="truncated"):
        starts(path)


def test_damage_that_the_decoder_would_paint_over_is_refused(tmp_path):
    path = files.write_video(tmp_path / "a.mp4", files.scene(0, 9, (96, 128), pan=3))
    with av.open(str(path)) as container:
        first = next(container.demux())
    with path.open("rb+") as file:
        file.seek(first.pos + first.size - 400)
        file.write(np.random.default_rng(0).bytes(300))
    with av.open(str(path)) as container:
        assert len(list(container.decode())) == 9
    with pytest.raises(VideoError, match="damaged or truncated at frame 0"):
        starts(path)


@pytest.mark.parametrize(
    ("write", "complaint"),
    [
        (files.write_damaged, "is damaged"),
        (files.write_audio_only, "has sound but no video"),
        (lambda path: files.write_scenes(path, [1], colorspace=14), "has colours that"),  # ICtCp
        (Path.touch, "is empty"),
        (Path.mkdir, "is not a file"),
        (os.mkfifo, "is not a file"),
        (lambda path: None, "does not exist"),
        (lambda path: path.write_text("not found\n" * 100), "is no video"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, write, complaint):
    write(tmp_path / "a.mp4")
    with pytest.raises(VideoError, match=rf"a\.mp4 {complaint}"):
        starts(tmp_path / "a.mp4")


def test_a_cover_picture_is_no_video(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        cover = container.add_stream("png")
        encoder = cover.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *files.SIZE, "rgb24"
        cover.disposition = av.stream.Disposition.attached_pic
        files.add_silence(container, 0.5)
        picture = av.VideoFrame.from_ndarray(files.scene(0, 1)[0])
        container.mux([*cover.encode(picture), *cover.encode()])
    with pytest.raises(VideoError, match="has sound but no video"):
        starts(tmp_path / "a.mp4")


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write_video("part.ts", files.scene(0, 5))
    Path("list.mp4").write_text("ffconcat version 1.0\nfile part.ts\n")
    with av.open("list.mp4") as container:
        assert len(list(container.decode())) == 5
    with pytest.raises(VideoError, match="is no video"):
        starts("list.mp4")


def test_without_pyav_the_settings_load_and_decoding_names_the_extra():
    script = """import sys
sys.modules["av"] = sys.modules["jax"] = None
from milsri_jax.video.keyframes import ShotSettings, find_shots
next(find_shots("a.mp4", ShotSettings()))"""
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert stderr.splitlines()[-1].startswith("ValueError: This needs av, from the `video`")
