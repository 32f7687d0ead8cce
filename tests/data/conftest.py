import pytest

import milsri_jax as ms


@pytest.fixture
def read(tmp_path):
    """Loads a table, and optionally a table of labels, from their text."""

    def read(text, labels=None, **options):
        (tmp_path / "shots.csv").write_bytes(text.encode())
        if isinstance(labels, str):
            (tmp_path / "labels.csv").write_bytes(labels.encode())
            labels = tmp_path / "labels.csv"
        return ms.load(tmp_path / "shots.csv", labels, **options)

    return read
