PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,optuna]"
	touch $@

demo: setup
	$(BIN)/synshield-demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q src  # or each command that a test starts may compile it anew
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal --quiet -rfEs
