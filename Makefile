PYTHON ?= python3
BIN := .venv/bin

.PHONY: lab test released lint

lab: .venv/installed
	$(BIN)/jupyter lab --notebook-dir=notebooks

# glibc then keeps freed memory, instead of handing it back and paying for it again.
test released: export MALLOC_TRIM_THRESHOLD_ := 500000000
test released: export MALLOC_MMAP_THRESHOLD_ := 500000000

test: .venv/installed
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

released: .venv/installed
	$(BIN)/pytest --numprocesses=2 -m released tests/test_released_notebooks.py tests/test_notebook_copies.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
