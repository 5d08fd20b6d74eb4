# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench campaign clean

demo: $(VENV)/.installed
	$(BIN)/python -m examples.demo

# Tests and benchmarks start many processes, which should find bytecode as an installed copy would.
test: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -q hwdsl
	$(BIN)/python -m pytest -n auto --dist worksteal -ra $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m compileall -q hwdsl
	$(BIN)/python -m benchmarks $(ARGS)

campaign: $(VENV)/.installed-dev
	$(BIN)/python -m tests.campaign $(ARGS)

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
