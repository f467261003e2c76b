PYTHON ?= python3
BIN := .venv/bin
SPARK ?= 4
JVM := .venv-spark$(SPARK)
JAVA := .venv-java/lib/jvm/bin
# pip gives the newest XGBoost and scikit-learn only to Python 3.12 and later.
NEWEST := .venv-newest
NEWER_PYTHONS := python3.14 python3.13 python3.12 $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.1[2-9].*/bin/python)
NEWER_PYTHON ?= $(firstword $(foreach python,$(NEWER_PYTHONS),$(shell $(python) -c 'import ensurepip' 2>/dev/null && echo $(python))) .venv-python/bin/python)
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

.PHONY: benchmark docs demo test test-newest test-slow test-standard test-jvm test-wheel lint

demo: .venv/.demo
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

test-newest: $(NEWEST)/.ready
	$(NEWEST)/bin/pytest -q -n 2 --dist loadfile tests/tabular \
	  $(addprefix tests/sources/,sklearn xgboost lightgbm catboost)

test-slow: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

test-standard: .venv/.dev
	$(BIN)/pytest -q -m standard tests/standard

test-wheel: .venv/.pip
	$(BIN)/pip install -q --group wheel
	$(BIN)/python tests/wheel/run.py

# SPARK=3 tests that version instead. RECORD=1 also renews the recordings that `make test` uses.
test-jvm: $(JVM)/.ready
	java -version 2>/dev/null || $(MAKE) $(JAVA)/java
	PATH="$(CURDIR)/$(JAVA):$$PATH" RECORD=$(RECORD) \
	  $(JVM)/bin/pytest -q -m jvm tests/sources/sparkml tests/sources/h2o tests/docs

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build --strict

benchmark: .venv/.dev
	$(PYTHON) benchmarks/run.py
	build/benchmarks/modelport/bin/python benchmarks/growth.py
	$(BIN)/python -m benchmarks.precision
	command -v $(NEWER_PYTHON) >/dev/null || $(MAKE) $(NEWER_PYTHON)
	$(BIN)/python -m benchmarks.to_tflite --python $(NEWER_PYTHON)
	$(BIN)/pip install -q --group peers
	$(BIN)/python -m benchmarks.tabular
	$(BIN)/python -m benchmarks.optimizers

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=25.1'
	touch $@

.venv/.demo: pyproject.toml .venv/.pip
	$(BIN)/pip install -q -e '.[runtime]'
	touch $@

.venv/.docs: pyproject.toml .venv/.pip
	$(BIN)/pip install -q -e . --group docs
	touch $@

.venv/.dev: pyproject.toml .venv/.pip
	$(BIN)/pip install -q -e '.[all]' --group test --group lint
	touch $@

.venv-python/bin/python:
	$(if $(CONDA),,$(error Put Python 3.12 or later on the PATH, or micromamba or conda, which will install it))
	$(CONDA) create -q -y -p $(CURDIR)/.venv-python -c conda-forge python=3.13

$(NEWEST)/.ready: pyproject.toml
	command -v $(NEWER_PYTHON) >/dev/null || $(MAKE) $(NEWER_PYTHON)
	$(NEWER_PYTHON) -m venv $(NEWEST)
	$(NEWEST)/bin/pip install -q 'pip>=25.1'
	$(NEWEST)/bin/pip install -q -e '.[runtime,sklearn,spark]' --group tabular 'scikit-learn>=1.10'
	touch $@

$(JAVA)/java:
	$(if $(CONDA),,$(error Put Java 17 on the PATH, or micromamba or conda, which will install it))
	$(CONDA) create -q -y -p $(CURDIR)/.venv-java -c conda-forge openjdk=17

$(JVM)/.ready: pyproject.toml
	$(PYTHON) -m venv $(JVM)
	$(JVM)/bin/pip install -q 'pip>=25.1'
	$(JVM)/bin/pip install -q -e '.[runtime,spark]' --group jvm 'pyspark==$(SPARK).*'
	touch $@
