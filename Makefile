PYTHON ?= python3
BIN := .venv/bin

.PHONY: benchmark docs demo test test-slow lint

demo: .venv/.demo
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: .venv/.dev
	$(BIN)/pytest -q -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python docs/make_operators.py

benchmark:
	$(PYTHON) benchmarks/run.py

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=25.1'
	touch $@

.venv/.demo: pyproject.toml .venv/.pip
	$(BIN)/pip install -q -e '.[runtime]'
	touch $@

.venv/.dev: pyproject.toml .venv/.pip
	$(BIN)/pip install -q -e '.[all]' --group test --group lint
	touch $@
