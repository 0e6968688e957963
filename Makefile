PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install test test-quick test-lowest lint docs

demo: install
	$(BIN)/textsweep -m model=logreg,svm,rf

install: $(VENV)/installed

test: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# For each commit. Also run the slow test files that cover what you changed.
test-quick: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow"

# With every dependency at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) tests/lowest_versions.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/constraints.txt --editable '.[dev]'
	.venv-lowest/bin/pytest -n auto --maxprocesses 4 --dist worksteal

docs: install
	$(BIN)/python docs/config_reference.py > docs/config.md
	$(BIN)/textsweep --help --config-name config > framework/textsweep/cli/help.txt

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@
