PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test-quick test test-real test-programs lint benchmarks

install: $(VENV)/.installed

demo: install
	$(BIN)/voirdire demo

test-quick: install
	$(BIN)/pytest -m 'not real and not slow'

test: install
	$(BIN)/pytest

test-real: install test-programs
	$(BIN)/pytest -m real

test-programs:
	tests/real/install $(PYTHON)

benchmarks: install
	$(BIN)/python -m benchmarks

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(VENV)/.installed: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt 'setuptools>=77'
	$(BIN)/python -m pip install --quiet -c constraints.txt --no-build-isolation -e '.[dev]'
	touch $@
