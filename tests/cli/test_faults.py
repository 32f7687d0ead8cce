"""Real processes that are killed, run out of room, or share an output."""

import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import milsri_jax as ms
from milsri_jax.data.packed import arrays_of
from tests.video_files import write_scenes

pytestmark = pytest.mark.slow

SHOTS = ms.Bags.from_packed(np.random.default_rng(0).normal(size=(50, 64)), [50])


PROGRAM = """
import resource, sys
from milsri_jax.cli.main import run

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
run()
"""


def start(arguments, file_size=2**40):
    command = [sys.executable, "-B", "-c", PROGRAM, *map(str, (file_size, *arguments))]
    # Other tests share the compilation cache, so nothing is written to it in part.
    environment = os.environ | ({} if file_size > 2**30 else {"JAX_ENABLE_COMPILATION_CACHE": "0"})
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    return process.communicate()[1], process.returncode


@pytest.fixture(params=["train", "extract", "concepts train", "concepts predict"])
def job(request, tmp_path):
    """Arguments for an earlier and a later version of one output, and what reads it."""
    out = tmp_path / "out"
    for seed in (0, 1):
        data = ms.med_like(seed, events=2, positives=15, negatives=30, dim=64, strength=4)
        np.savez(tmp_path / f"{seed}.npz", **arrays_of(data))
        shot, concept = np.nonzero(data.shot_labels > 0)
        rows = {"shot": ms.concepts.shot_ids(data)[shot], "concept": concept, "judgement": 1}
        pd.DataFrame(rows).to_csv(tmp_path / f"{seed}.csv", index=False)

    def arguments(version, step=request.param, to=out):
        given = "--data", tmp_path / f"{version}.npz"
        if step == "train":
            return "train", *given, "--search", "none", "--out", to
        if step == "concepts train":
            labels = "--labels", tmp_path / f"{version}.csv", "--unjudged_negative"
            return "concepts", "train", *given, *labels, "--method", "svm", "--out", to
        if step == "concepts predict":
            return "concepts", "predict", *given, "--model", tmp_path / "model", "--out", to
        for number in range(1 + 5 * version):
            if not (video := tmp_path / f"videos/{number}.mp4").exists():
                write_scenes(video, [10, 10], seed=number)
        return (
            "extract",
            "--videos",
            video.parent,
            "--feature",
            "sift_dense",
            "--words",
            64,
            "--out",
            to,
        )

    def read():
        if request.param == "train":
            return np.asarray(ms.Detector.load(out).predict(SHOTS).shot_scores).tobytes()
        if request.param == "concepts train":
            return ms.concepts.Indexer.load(out).w.tobytes()
        return np.asarray(ms.load(out).bags.features).tobytes()

    if request.param == "concepts predict":
        assert finish(start(arguments(0, "concepts train", tmp_path / "model")))[1] == 0
    assert finish(start(arguments(0)))[1] == 0
    return arguments, read, out


def read_unless_unfinished(read):
    try:
        return read()
    except ValueError as error:
        return None if "not finished" in str(error) else pytest.fail(str(error))


def test_kills_and_a_full_disk_leave_a_whole_output_and_two_runs_agree(job):
    arguments, read, out = job
    earlier, seen = read(), set()
    log, status = finish(start(arguments(1), file_size=700))
    assert (status, "Traceback" in log) == (1, False), log
    assert "too large" in log.splitlines()[-1]
    assert read_unless_unfinished(read) in (earlier, None)

    began = time.monotonic()
    assert finish(start([*arguments(1)[:-1], out.with_name("elsewhere")]))[1] == 0
    for share in np.random.default_rng(0).uniform(0.4, 1, 4) * (time.monotonic() - began):
        process = start(arguments(1))
        time.sleep(share)
        process.kill()
        finish(process)
        seen.add(read_unless_unfinished(read))

    for log, status in map(finish, [start(arguments(1)), start(arguments(1))]):
        assert status == 0, log
    assert read() != earlier
    assert seen <= {earlier, read(), None}
