PYTHON ?= python3
BIN := .venv/bin
# This file is touched after each installation, so that make knows when another is due.
INSTALLED := .venv/installed

# DVC starts each stage with the `python` that it finds on PATH.
WITH_VENV := PATH="$$PWD/$(BIN):$$PATH"

.PHONY: all lm setup test bench repository

# Run the translation pipeline, and show its scores.
all: setup repository
	@$(BIN)/tamis enable translation
	$(WITH_VENV) dvc repro
	@$(BIN)/tamis summary

# Run the language-model pipeline, and show its ranking.
lm: setup repository
	@$(BIN)/tamis enable lm
	$(WITH_VENV) dvc repro stages/lm/dvc.yaml
	@$(BIN)/tamis summary --lm

# Install Tamis and its tools into .venv.
setup: $(INSTALLED)

# Check the style and the types, and run the tests.
test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(WITH_VENV) pytest --numprocesses 2 --dist worksteal

# Measure the speed. docs/speed.md explains the variables.
bench: setup
	$(BIN)/python benchmarks/speed.py $(if $(DATA),"$(DATA)") $(if $(PARTS),--parts $(PARTS)) \
		$(if $(WIDE_DATA),--wide-data "$(WIDE_DATA)") $(if $(BEFORE),--before $(BEFORE))

# This also switches the language-model pipeline on, if it has run here before.
$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"Tamis needs Python 3.11 or newer. Name one with: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.txt
	@test ! -d data/lm/stamps -o ! -f stages/lm/dvc.yaml || $(BIN)/tamis enable lm
	@touch $@

# DVC needs a git repository, and loses experiments in a shallow one.
repository:
	@test -e .git || git rev-parse --git-dir >/dev/null 2>&1 || git init --quiet
	@test "$$(git rev-parse --is-shallow-repository)" = false || git fetch --unshallow || \
		echo "This clone is shallow. Run 'git fetch --unshallow' before 'dvc exp run'."
