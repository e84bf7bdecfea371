PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
BIN = $(VENV)/bin
export DENO_NO_UPDATE_CHECK = 1

.PHONY: demo test lint test-outside bench site playground

demo: $(VENV)/has-default
	$(BIN)/python examples/two_paths.py
	$(BIN)/python examples/network_picture.py

# `make test OPTIONS=tests/nn` passes these on to pytest.
test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(OPTIONS)

lint: $(VENV)/has-ci
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/deno fmt --check
	$(BIN)/deno lint
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python -m tests.cycles
	$(BIN)/mypy
	$(BIN)/mypy docs/playground

# Needs chromium, firefox-esr, npm and pdflatex on PATH.
test-outside: $(VENV)/has-ci
	$(BIN)/python -m pytest -q -m outside

# `make bench ONLY=fit` runs the rows whose name contains "fit".
bench: $(VENV)/has-bench
	$(BIN)/python -m tests.benchmarks $(ONLY)

# The playground, as static files in site/. Needs npm on PATH.
site: $(VENV)/has-fast
	$(BIN)/python docs/playground/build.py site

playground: site
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory site $(PORT)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(filter default,$*),,[$*])"
	@touch $@
