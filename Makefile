# Every target makes its own environment in .venv. Paths stay relative, so the folder's name may hold spaces.
PYTHON ?= python3
BIN := .venv/bin
PRIZMA := $(BIN)/python -m prizma

.PHONY: help sim sim-full synth report measure bench cores test verify test-long lint check clean

help:
	@echo "make sim       learn the paper's benchmark and raw samples in the RTL, bit for bit against the golden model"
	@echo "make sim-full  the same for all 15 epochs of the paper's benchmark"
	@echo "make synth     route the paper preset on an ECP5-85F"
	@echo "make report    the accuracy report, in build/report; FOLDER names one of data sets to add"
	@echo "make measure   the other figures on learning in docs/results.md; DATA names .npz files to add"
	@echo "make bench     those on speed"
	@echo "make cores     those on routed cores, which take over an hour"
	@echo "make test      the tests"
	@echo "make verify    proofs, planted faults, random configs, netlists, coverage, soaks and fuzzing"
	@echo "make test-long 100,000 rows over each bus, the boards' bitstreams, and the whole tutorial"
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
	$(PRIZMA) sim --preset sensor --window 64 --channels 1 --bands 6 --classes 6

sim-full: .venv/has-core
	$(PRIZMA) sim --preset paper --epochs 15

synth: .venv/has-synth
	$(PRIZMA) synth --preset paper --target ecp5-85f

report: .venv/has-core
	$(PRIZMA) report $(if $(FOLDER),--data "$(FOLDER)")

measure: .venv/has-test
	$(BIN)/python tests/benchmarks/learning.py $(DATA)

bench: .venv/has-bench
	$(PRIZMA) bench --preset paper --features 24 --through python cosim --seconds 30
	$(PRIZMA) bench --preset sensor --features 8 784 --through python --rows 1 1000 100000 --seconds 4
	$(PRIZMA) bench --preset sensor --features 8 --through cli --rows 1 100000
	$(PRIZMA) bench --preset sensor --unlabelled --features 8 32 128 --through python --rows 1 100000
	$(PRIZMA) bench --preset sensor --window 256 --channels 3 --through python cli --rows 1 10000
	$(PRIZMA) bench --preset image --image 28x28 --through python cli --rows 1 10000
	$(PRIZMA) bench --preset tiny --through rtl --rows 1 1000 10000

cores: .venv/has-test
	$(BIN)/python tests/benchmarks/cores.py
	$(BIN)/python tests/benchmarks/families.py
	$(BIN)/python tests/benchmarks/luts.py

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

verify: .venv/has-test
	@command -v iverilog >/dev/null || { echo "Please install Icarus Verilog (iverilog)."; exit 1; }
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m '' tests/verify

test-long: .venv/has-test
	BENCH_ROWS=100000 $(BIN)/python -m pytest --numprocesses auto tests/rtl/test_buses.py
	$(BIN)/python -m pytest --numprocesses auto -m long

lint: .venv/has-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

check: lint test

clean:
	rm -rf .venv build *.egg-info
