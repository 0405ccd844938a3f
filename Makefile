# ONNX Runtime has no build for a newer Python than .python-version's.
PYTHON ?= $(shell command -v python$(shell cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test quick lint

# docs/deployment.md#windows has the same steps without make.
run: $(VENV)/.demo
	$(BIN)/lesion-demo --open

test: $(VENV)/.dev
	$(BIN)/pytest

quick: $(VENV)/.dev
	$(BIN)/pytest -m "not slow"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[demo,formats]"
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ $(VENV)/.demo
