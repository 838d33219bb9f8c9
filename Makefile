PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-packages lint benchmarks serve requirements

demo: .venv/.runtime  ## The whole story, against the simulator
	$(BIN)/repocrew demo

serve: .venv/.runtime
	$(BIN)/repocrew serve

test: .venv/.development
	$(BIN)/pytest --numprocesses auto --dist loadfile

test-packages:  ## GitHub's published schemas and other programs that some tests need
	cd tests && npm install --no-package-lock --no-audit --no-fund --ignore-scripts

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmarks: .venv/.development
	$(BIN)/python -m benchmarks

requirements: .venv/.runtime  ## Pins what pyproject.toml asks for
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile $(PIN) pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile $(PIN) pyproject.toml --extra dev -c requirements.txt -o requirements-dev.txt

PIN := --quiet --universal --python-version 3.11 --no-header --no-annotate

.venv/.runtime: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/.development: .venv/.runtime requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
