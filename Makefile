PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install test lint docs

demo: install
	$(BIN)/textsweep -m model=logreg,svm,rf

install: $(VENV)/installed

test: install
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

docs: install
	$(BIN)/python docs/config_reference.py > docs/config.md

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@
