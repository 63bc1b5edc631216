PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test manual lint wheel

demo: $(VENV)/installed
	$(BIN)/jaxmed demo

test: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

manual: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 tests/check_manual.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/installed
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
