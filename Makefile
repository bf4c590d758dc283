# Each target sets up what it needs in .venv. Pass options with ARGS, as in: make test ARGS="-k drop"
PYTHON ?= python3
BIN := .venv/bin
# The tests to run, as pytest's -m takes them. `make test MARKS=` runs the slow ones too.
MARKS ?= not slow

.PHONY: screenshot demo test lint bench

demo: .venv/installed
	@$(BIN)/mcc-monitor demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "$(MARKS)" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

screenshot: .venv/installed-dev
	$(BIN)/python -m docs.screenshot

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed

.venv/installed-bench: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	@touch $@
