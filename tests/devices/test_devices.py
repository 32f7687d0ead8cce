import socket
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def run(folder, layout, devices, processes=1):
    """What each process found."""
    clusters = [[]]
    if processes > 1:
        with socket.create_server(("127.0.0.1", 0)) as free:
            clusters = [[free.getsockname()[1], rank] for rank in range(processes)]
    outs = [folder / f"{rank}.npz" for rank in range(processes)]
    running = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.devices.program", *map(str, (out, layout, devices, *own))]
        )
        for out, own in zip(outs, clusters, strict=True)
    ]
    try:
        assert [process.wait(600) for process in running] == [0] * processes
    finally:
        for process in running:
            process.kill()
    return [dict(np.load(out)) for out in outs]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return run(tmp_path_factory.mktemp("alone"), "whole", 1)[0]


def assert_same(found, alone):
    for name in found.keys() & {"sweep", "milsri", "smil", "scores", "gradient"}:
        np.testing.assert_allclose(found[name], alone[name], atol=0.04, rtol=0.02, err_msg=name)


@pytest.mark.parametrize(("devices", "processes"), [(3, 1), (1, 2)])
def test_devices_and_processes_divide_the_lanes(alone, tmp_path, devices, processes):
    for found in run(tmp_path, "lanes", devices, processes):
        assert found["busy"] == devices * processes
        assert_same(found, alone)


@pytest.mark.parametrize(("devices", "processes"), [(3, 1), (1, 2)])
def test_sharded_shots_are_never_gathered(alone, tmp_path, devices, processes):
    for found in run(tmp_path, "shots", devices, processes):
        assert_same(found, alone)
        assert alone["tallest"] == found["rows"][1] > found["tallest"]
