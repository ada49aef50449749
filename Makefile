PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: help setup train test test-slow test-cuda lint bench bench-cuda bench-tabular learning table1 figure2 figure-social

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(READY) ## Make .venv and fetch Melting Pot

$(READY): setup.py constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11, 4) or sys.exit("onpolicy needs Python 3.11.4 or later. Try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --only-binary dmlab2d dmlab2d || { echo "Could not install Melting Pot's engine, dmlab2d. It is built only for Linux with glibc 2.35 or later and for macOS 15 or later. Elsewhere, use a Linux container or WSL." >&2; exit 1; }
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/onpolicy-fetch
	@touch $@

train: $(READY) ## Train RIM-MAPPO on territory__rooms; ARGS="arch=scoff seed=1" overrides
	$(BIN)/onpolicy-train $(ARGS)

test: $(READY) ## Run the tests
	$(BIN)/pytest --numprocesses 2 $(ARGS)

test-slow: $(READY) ## Run the long checks: all 49 substrates, whole episodes in lock step, faults
	$(BIN)/pytest --numprocesses 2 -m slow $(ARGS)

test-cuda: $(READY) ## Compare the GPU's results with the CPU's
	$(BIN)/pytest -m cuda $(ARGS)

lint: $(READY) ## Run ruff, mypy and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) ## Measure speed against the stock environment and BenchMARL, and memory
	$(BIN)/onpolicy-bench $(ARGS)

bench-cuda: $(READY) ## Measure each architecture's steps/s and GPU use
	$(BIN)/onpolicy-bench --parts cuda $(ARGS)

bench-tabular: $(READY) ## Measure the tabular learner against one in plain Python
	$(BIN)/python -m tests.plugins.plain_learner

table1: $(READY) ## Make the foraging paper's Table I in figures/
	$(BIN)/onpolicy-paper table1 $(ARGS)

figure2: $(READY) ## Draw the foraging paper's Figure 2 in figures/
	$(BIN)/onpolicy-paper figure2 $(ARGS)

figure-social: $(READY) ## Compare all social rewards on Commons Harvest, five seeds each
	$(BIN)/onpolicy-paper figure-social $(ARGS)

learning: $(READY) ## Train the four architectures on territory__rooms, two seeds each
	$(BIN)/onpolicy-train -m arch=baseline,entropy,rim,scoff seed=0,10 threads=1 $(ARGS)
