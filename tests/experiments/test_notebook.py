import importlib.metadata
import re
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.skipif(
    not sys.prefix.endswith(".venv-colab"), reason="it installs packages; run `make notebook`"
)
def test_the_notebook_runs_and_leaves_jax_alone(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    before = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib")}
    shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*", "out", "build"))
    monkeypatch.setenv("MILSRI_SOURCE", str(tmp_path / "clone"))
    notebook = nbformat.read(ROOT / "experiments/colab.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(output.get("text", "") for output in outputs)
    assert before == {name: importlib.metadata.version(name) for name in before}
    assert f"JAX {before['jax']} " in text
    assert float(re.search(r"test AP (\S+)", text)[1]) > 0.6  # chance is 0.25
    first, last = map(float, re.search(r"loss (\S+) -> (\S+)", text).groups())
    assert last < first
    assert any("image/png" in output.get("data", {}) for output in outputs)
