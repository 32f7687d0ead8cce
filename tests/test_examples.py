"""The examples, and the Python in the docs that show them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

DOCS = Path(__file__).resolve().parents[1] / "docs"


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


@pytest.mark.parametrize("page", ["composing.md", "methods.md", "concepts.md"])
def test_the_python_of_a_page_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    assert "nan" not in output("-c", "\n".join(blocks))
