"""The report's size, and the time to write and to open it, for 23,000 generated videos."""

import functools
import io
import statistics
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, logging
from PIL import Image

import milsri_jax as ms
from experiments.records import OUT, Row, record
from experiments.report.browser import chromium, open_report
from experiments.speed.measure import timed
from milsri_jax.report import write_report

# Does something, and gives the seconds until the page has drawn the result.
_UNTIL_DRAWN = """async ([selector, text, changes]) => {
  const [start, target] = [performance.now(), document.querySelector(selector)];
  const changed = new Promise((done) =>
    new MutationObserver(done).observe(document.querySelector(changes), { childList: true }));
  if (text) Object.assign(target, { value: text }).dispatchEvent(new Event("input"));
  else target.click();
  await changed;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - start) / 1000;
}"""


def main(_: list[str]) -> None:
    folder = Path(OUT.value)
    training = ms.med_like(0, dim=64, strength=3.0, positives=10, negatives=800)
    test = ms.med_like(1, dim=64, strength=3.0, positives=25, negatives=22_500)
    detector = ms.train(training, search="none", folds=2, rounds=2)
    rows = []
    for name, dress in (("thumbnails", _as_videos), ("features", lambda data: data)):
        path, data, given = folder / f"{name}.html", dress(test), dress(training)
        seconds, _ = timed(
            functools.partial(write_report, detector, data, path, training_data=given)
        )
        written = {"write s": seconds, "MB": path.stat().st_size / 1e6}
        rows.append({"data": name, "shots": len(data.bags.valid)} | written | _browse(path))
        logging.info("%s", rows[-1])
    record("report_scale", rows)


def _as_videos(data: ms.Dataset) -> ms.Dataset:
    """Adds irregular shot times, file names, and a thumbnail of noise of about 4 kB."""
    rng, bags, file = np.random.default_rng(0), data.bags, io.BytesIO()
    Image.fromarray(rng.integers(90, 160, (90, 160, 3), np.uint8)).save(file, "jpeg", quality=65)
    clock = np.r_[0, rng.integers(15, 300, len(bags.valid)).cumsum() / 29.97]
    origin = clock[np.asarray(bags.starts[bags.bag_of_row])]
    return data.replace(
        shot_times=np.c_[clock[:-1] - origin, clock[1:] - origin],
        thumbnails=[file.getvalue()] * len(bags.valid),
        video_files=[Path("videos", f"{name}.mp4") for name in data.ids],
    )


def _browse(path: Path) -> Row:
    with chromium() as browser:
        visits = [_visit(browser.new_page(), path) for _ in range(3)]
    return {name: statistics.median(visit[name] for visit in visits) for name in visits[0]}


def _visit(page: Any, path: Path) -> Row:
    opening, _ = timed(lambda: open_report(page, path))
    switching = page.evaluate(_UNTIL_DRAWN, ["a[href='#event-7']", "", "#event-name"])
    searching = page.evaluate(_UNTIL_DRAWN, ["#search", "_12", "#ranking .rows"])
    page.close()
    return {"open s": opening, "other event s": switching, "search s": searching}


if __name__ == "__main__":
    app.run(main)
