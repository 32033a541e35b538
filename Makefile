# Every target makes its own environment in .venv. Paths stay relative, so the folder's name may hold spaces.
PYTHON ?= python3
BIN := .venv/bin
PRIZMA := $(BIN)/python -m prizma

.PHONY: help sim sim-full synth measure test lint check clean

help:
	@echo "make sim       learn two benchmarks in the RTL, bit for bit against the golden model"
	@echo "make sim-full  the same for all 15 epochs of the paper's benchmark"
	@echo "make synth     route the paper preset on an ECP5-85F"
	@echo "make measure   the figures in docs/results.md; DATA names .npz files to add"
	@echo "make test      the tests"
	@echo "make check     ruff, mypy, import-linter and the tests"

$(BIN)/python:
	@$(PYTHON) -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || \
		{ echo "Please install Python 3.11 or newer, with its venv module, or name one: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv

# Two pips must not run in one environment at once.
.NOTPARALLEL:
.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	@touch $@

sim: .venv/has-core
	$(PRIZMA) sim --preset paper
	$(PRIZMA) sim --preset sensor

sim-full: .venv/has-core
	$(PRIZMA) sim --preset paper --epochs 15

synth: .venv/has-synth
	$(PRIZMA) synth --preset paper --target ecp5-85f

measure: .venv/has-test
	$(BIN)/python tests/benchmarks/learning.py $(DATA)
	$(BIN)/python tests/benchmarks/speed.py

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: .venv/has-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

check: lint test

clean:
	rm -rf .venv build *.egg-info
