import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def output(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def aucs(text):
    return {name: float(auc) for name, auc in re.findall(r"(.+): test AUC (\S+)", text)}


def test_an_encoder_beats_the_same_head_on_pixels_and_resumes(tmp_path):
    command = "-m", "examples.train_encoder", f"--out={tmp_path}"
    output(*command, "--steps=500")
    text = output(*command)
    assert "Resumed encoder at step 500" in text
    assert aucs(text)["head on encoder"] > aucs(text)["head on pixels"] + 0.02


def test_learning_through_fit_improves_few_shot_episodes():
    found = aucs(output("-m", "examples.few_shot", "--steps=100"))
    assert found["after"] > found["before"] + 0.05
