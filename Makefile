PYTHON ?= python3
BIN := .venv/bin
# With bytecode, the workers need not each compile every test file and plugin.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --dist loadfile

.PHONY: demo test test-all test-packages lint benchmarks serve requirements

demo: .venv/.runtime  ## The whole story, against the simulator
	$(BIN)/repocrew demo

serve: .venv/.runtime
	$(BIN)/repocrew serve

test: .venv/.development test-packages  ## All but the slow tests
	$(PYTEST) -m "not slow"

test-all: .venv/.development test-packages  ## Also kill tests, Postgres, the browser and most end-to-end tests
	$(PYTEST)

# Without npm, the tests that need its packages skip and name them.
test-packages: $(if $(shell command -v npm),tests/node_modules/.installed)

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

tests/node_modules/.installed: tests/package.json
	cd tests && npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@
