PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test test-all lint benchmark environment

# Train on the bundled sample, and print predictions and a summary of the metrics.
demo: environment
	$(BIN)/python -m kbtext.train --text_weight 0.3

# Tests that need spaCy's model, Chromium or $KBTEXT_DATA are skipped without them.
# OpenMP's threads busy-wait, which is very slow when the test processes already fill the cores.
test: environment
	$(PYTEST) -m "not slow"

# Also run the slow tests, for which CI has no time.
test-all: environment
	$(PYTEST)

# Check the style, the types, and the layers that pyproject.toml declares.
lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Measure every benchmark job, and regenerate docs/reference/performance.md.
benchmark: environment
	$(BIN)/python -c "import en_core_web_sm" || $(BIN)/python -m spacy download en_core_web_sm
	$(BIN)/python -m tools.benchmark

# Create the virtual environment, or update it after a change to the requirements.
environment: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.txt .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
