"""The page in Chromium, opened from its file as a user would."""

import contextlib
import dataclasses
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import milsri_jax as ms
from experiments.report.browser import chromium, open_report, wait_until_shown
from milsri_jax.report import write_report
from tests.video_files import flat, write_audio_only, write_video

pytestmark = pytest.mark.slow

ODD_NAMES = ["-a b.mp4", "c#d?.mp4", "50%20+é&.mp4", "<b>x:'\".mp4", "sub/http:y.mp4"]
FAULTY = {
    "absent.mp4": "is missing",
    "mpeg2.mpg": "cannot play",
    "sound.m4a": "cannot play",
}
LEVELS = 30 * np.arange(8) + 20  # of grey, in each shot of 12 frames


@pytest.fixture(scope="module")
def browser():
    with contextlib.ExitStack() as stack:
        try:
            browser = stack.enter_context(chromium())
        except (ImportError, FileNotFoundError) as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no browser: {error}")
        yield browser


@pytest.fixture(scope="module")
def report(detector, new, training, tmp_path_factory):
    """Written in one folder, and then moved to another together with its videos."""
    folder = tmp_path_factory.mktemp("before")
    videos = folder / "my videos"
    frames = np.concatenate([flat(level, 12) for level in LEVELS])
    clip = write_video(videos / "sub" / "clip.mp4", frames)
    for name in ODD_NAMES:
        shutil.copy(clip, videos / name)
    write_video(videos / "mpeg2.mpg", frames, codec="mpeg2video")
    write_audio_only(videos / "sound.m4a")
    ids = [*ODD_NAMES, *FAULTY, *new.ids[8:]]
    data = new.replace(ids=ids, video_files=[videos / name for name in ids])
    given = training.replace(video_files=[clip] * 48)
    write_report(detector, data, folder / "pages" / "r.html", training_data=given, title="<i>a")
    return folder.rename(folder.with_name("after #1")) / "pages" / "r.html"


@pytest.fixture
def page(browser, report):
    """Fails the test at any script error, alert, or request that leaves the machine's files."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))
    # So that the frame that a click reached stays on the screen.
    page.add_init_script(
        "addEventListener('play', (e) => { window.played = true; e.target.pause(); }, true);"
        "addEventListener('loadedmetadata', (e) => { e.target.playbackRate = 0; }, true);"
    )
    open_report(page, report)
    yield page
    page.close()
    assert not faults


def names(page, section="#ranking"):
    return page.locator(f"{section} .video .name").all_text_contents()


def find(page, name):
    page.fill("#search", name)
    assert names(page) == [name]
    return page.locator("#ranking li")


def assert_shows_shot(page, shot):
    page.wait_for_function(
        """(start) => { const video = document.querySelector("video");
        return window.played && !video.seeking && video.readyState > 1
            && Math.abs(video.currentTime - start) < 0.01; }""",
        arg=0.48 * shot,
    )
    picture = Image.open(io.BytesIO(page.locator("video").screenshot())).convert("L")
    assert abs(picture.getpixel((picture.width // 2, picture.height // 5)) - LEVELS[shot]) < 8


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_click_plays_from_the_first_frame_of_that_shot(page, name):
    find(page, name).locator(".bar").nth(2).click()
    assert_shows_shot(page, 2)
    page.locator("dialog .bar").nth(1).click()
    assert_shows_shot(page, 1)


def test_a_thumbnail_plays_its_shot(page):
    page.locator("[data-kind='noisy-1'] button", has_text="old_40").click()
    assert_shows_shot(page, 1)


def test_the_keyboard_alone_plays_a_shot_and_returns(page):
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # the link that skips the menu
    page.keyboard.press("Tab")
    page.keyboard.type(ODD_NAMES[2])
    for key in ("Tab", "Tab", "End", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    assert_shows_shot(page, 6)
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()
    assert page.locator("#ranking .track:focus").get_attribute("aria-valuenow") == "6"


@pytest.mark.parametrize(("name", "reason"), FAULTY.items())
def test_a_video_that_cannot_play_is_explained_and_a_copy_plays(page, report, name, reason):
    find(page, name).locator(".bar").nth(1).click()
    page.locator("#trouble", has_text=reason).wait_for()
    page.set_input_files("#trouble input", report.parent.parent / "my videos/sub/clip.mp4")
    assert_shows_shot(page, 1)
    assert not page.locator("#trouble").is_visible()


def test_pages_and_filters_follow_the_predictions(page, detector, new):
    found, ids = detector.predict(new), np.array([*ODD_NAMES, *FAULTY, *new.ids[8:]])
    order = np.argsort(-found.scores[:, 0])
    assert names(page) == ids[order[:10]].tolist()
    page.click("#next")
    assert names(page) == ids[order[10:20]].tolist()
    page.fill("#page", "99")
    page.keyboard.press("Enter")
    assert names(page) == ids[order[40:]].tolist()
    page.select_option("#page-size", "100")
    said, truth = found.predicted[order, 0], new.labels[order, 0]
    for choice, kept in (
        ("predicted", said),
        ("falseAlarm", said > truth),
        ("missed", said < truth),
    ):
        page.select_option("#filter", choice)
        assert kept.any()
        assert names(page) == ids[order[kept]].tolist()
    assert names(page, "#doubts")[0] == "old_40"


def test_names_stay_text_and_every_picture_loads(page, detector):
    page.locator("#events a").nth(1).click()
    page.locator("#event-name", has_text="costs").wait_for()
    wait_until_shown(page)
    assert page.text_content("#event-name") == detector.events[1]
    assert page.locator("#events a span").nth(2).text_content() == detector.events[1]
    assert page.text_content("h1") == page.title() == "<i>a"
    widths = page.evaluate(
        "Promise.all([...document.images].map((i) => i.decode().then(() => i.naturalWidth)))"
    )
    assert widths.count(16) > 30  # thumbnails
    assert len(widths) - widths.count(16) == 3  # charts


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_bare_features_need_no_labels_times_or_validation(page, detector, new, tmp_path):
    own = detector.by_event["fire"]
    own = own._replace(held_out_scores=np.full(48, np.nan), pair_merits=np.zeros((0, 3)))
    untested = dataclasses.replace(detector, by_event={"fire": own})
    write_report(untested, ms.Dataset(new.bags), tmp_path / "r.html", timeline_shots=20)
    open_report(page, tmp_path / "r.html")
    text = page.inner_text("main")
    for words in ("--training_data", "There is no curve", "No timeline embedded", "shot 1"):
        assert words in text
    assert not any(word in text for word in ("null", "undefined", "NaN", "labelled negative"))
    page.locator(".bar").first.click()
    assert not page.locator("dialog").is_visible()


def test_training_videos_are_not_shown_as_a_test(page, detector, training, tmp_path):
    write_report(detector, training, tmp_path / "r.html", events=["fire"])
    open_report(page, tmp_path / "r.html")
    assert "not a test" in page.inner_text("#seen")
    assert "AP, held out" in page.inner_text("#figures")
    assert page.locator(".tag.bad").count() == 0
    assert page.locator("#ranking .tag", has_text="trained on").count() == 10
