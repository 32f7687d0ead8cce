import pytest

from tests.report import examples


@pytest.fixture(scope="package")
def training():
    return examples.make_training_set()


@pytest.fixture(scope="package")
def new():
    return examples.make_videos(1, "new_")


@pytest.fixture(scope="package")
def detector(training):
    return examples.make_detector(training)
