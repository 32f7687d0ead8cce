# Each target sets up its own environment. Another Python: make test PYTHON=python3.13 VENV=.venv313
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TESTS ?= -m "not slow"

.PHONY: demo test lint bench accuracy notebook wheel

demo: $(VENV)/installed
	$(BIN)/milsri demo --out out/demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The fastest peer needs Python 3.12: make bench PYTHON=python3.12 VENV=.venv312
bench: $(VENV)/installed-peers
	$(BIN)/python -m experiments.speed

accuracy: $(VENV)/installed
	$(BIN)/python -m experiments.accuracy

# The notebook installs the package itself, among the versions of Colab's TPU runtime (Python 3.13).
notebook:
	$(PYTHON) -m venv --clear .venv-colab
	.venv-colab/bin/pip install --quiet jax==0.11.2 jaxlib==0.11.2 flax==0.11.2 ipykernel nbclient pytest
	.venv-colab/bin/pytest tests/experiments/test_notebook.py

# Installs a wheel, and then the last commit by its git URL, and uses each outside the checkout.
wheel:
	PYTHON=$(PYTHON) .ci/installed

$(VENV)/installed: setup.cfg requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	touch $@

# PySceneDetect brings another build of OpenCV, which would hide the one with Harris-Laplace.
$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[video,$*]"
	$(BIN)/pip install --quiet --constraint requirements.txt --force-reinstall --no-deps opencv-contrib-python-headless
	touch $@
