PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready
ROWS ?= orchard default clean_up berries convention commons

.PHONY: help setup train test test-slow test-cuda lint bench bench-cuda bench-tabular learning substrates table1 figure2 figure1 figure-social figures reproduce

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(READY) ## Make .venv and fetch Melting Pot

$(READY): setup.py constraints.txt .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { echo "onpolicy needs Python 3.14. Install it, or name it: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/onpolicy-fetch
	@touch $@

train: $(READY) ## Train RIM-MAPPO on territory__rooms; ARGS="arch=scoff seed=1" overrides
	$(BIN)/onpolicy-train $(ARGS)

test: $(READY) ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

test-slow: $(READY) ## Run the long checks: all 49 substrates, whole episodes in lock step, faults
	$(BIN)/pytest --numprocesses 2 -m slow $(ARGS)

test-cuda: $(READY) ## Compare the GPU's results with the CPU's
	$(BIN)/pytest -m cuda $(ARGS)

lint: $(READY) ## Run ruff, mypy and the import rule
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY) ## Measure speed against the peers and the machine's limit, start-up and memory
	$(BIN)/onpolicy-bench $(ARGS)

bench-cuda: $(READY) ## Measure each architecture's steps/s and GPU use
	$(BIN)/onpolicy-bench --parts cuda $(ARGS)

bench-tabular: $(READY) ## Measure the tabular learner against one in plain Python
	$(BIN)/python -m tests.plugins.plain_learner

learning: $(READY) ## Check that agents learn, beside blind and random controls; ROWS=orchard runs one
	for row in $(ROWS); do $(BIN)/onpolicy-paper $$row $(ARGS) || exit; done

table1: $(READY) ## Run the foraging paper's trials, and make its Table I in figures/
	$(BIN)/onpolicy-paper foraging $(ARGS)

figure2: table1 ## The same, for its Figure 2

substrates: $(READY) ## Train all 49 substrates beside blind and random controls, and make one table
	$(BIN)/onpolicy-paper substrates $(ARGS)

figure1: $(READY) ## Draw the attention paper's Figure 1 from the kept curves
	$(BIN)/onpolicy-paper attention --kept runs/published

figure-social: $(READY) ## Compare the social rewards and methods, from the kept curves
	$(BIN)/onpolicy-paper social --kept runs/published

figures: $(READY) ## Draw every published figure from the kept curves
	$(BIN)/onpolicy-paper all --kept runs/published

reproduce: $(READY) ## Train every study again, resumably; STEPS=1e7 is the authors' budget for Figure 1
	for study in foraging simple_spread social attention territory cooking $(ROWS) substrates; do $(BIN)/onpolicy-paper $$study || exit; done
	for study in architectures ippo; do $(BIN)/onpolicy-paper $$study $(STEPS:%=total_steps=%) $(ARGS) || exit; done
