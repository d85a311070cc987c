PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

# Without compiled bytecode, every command starts two to three times slower.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup run up ui test lint format reference

setup: .venv/.ready

run: setup
	@$(BIN)/nextpoll run

up: setup
	@$(BIN)/nextpoll up $(ARGS)

ui: setup
	@$(BIN)/nextpoll ui

# Five workers even on two cores, since the tests of faults and of the UI mostly wait.
test: setup
	$(BIN)/pytest --numprocesses 5 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

reference: setup
	$(BIN)/python -m docs.reference

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.13.15

.venv/.ready: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --compile-bytecode --all-extras --all-groups --python .tools/bin/python
	$(BIN)/python -m compileall -q pipelines assets scrapers warehouse nextpoll
	@touch $@
