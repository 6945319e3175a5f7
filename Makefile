PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-spark lint

demo: .venv/demo-ready
	$(BIN)/fitproof demo

test: .venv/dev-ready
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

test-spark: .venv/spark-ready
	$(BIN)/pytest tests/spark

lint: .venv/dev-ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-ready: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/demo-ready

.venv/spark-ready: .venv/dev-ready
	$(BIN)/python -m pip install --quiet --editable '.[spark]'
	touch $@
