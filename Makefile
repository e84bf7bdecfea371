PYTHON ?= python3
BIN = .venv/bin
export DENO_NO_UPDATE_CHECK = 1

.PHONY: demo test lint test-outside bench

demo: .venv/has-default
	$(BIN)/python examples/two_paths.py

test: .venv/has-test
	$(BIN)/python -m pytest -q

lint: .venv/has-ci
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/deno fmt --check
	$(BIN)/deno lint
	$(BIN)/mypy

# Needs chromium and pdflatex on PATH.
test-outside: .venv/has-ci
	$(BIN)/python -m pytest -q -m outside

# `make bench ONLY=fit` runs the rows whose name contains "fit".
bench: .venv/has-bench
	$(BIN)/python -m tests.benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(filter default,$*),,[$*])"
	@touch $@
