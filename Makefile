PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test lint format e2e bench fuzz docs tools compiled clean

demo: $(READY) ## Place a sample with a bundled profile, and show the diff
	$(BIN)/placer apply -p wallaroo --diff samples/wallaroo/platform.yaml

test: compiled ## Run the tests that need only Python
	$(BIN)/pytest --numprocesses auto --ignore tests/e2e $(ARGS)

lint: $(READY) ## Run ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(READY) ## Format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

e2e: compiled tools ## Test against real Helm, kustomize, pre-commit, Kubernetes and a registry
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup tests/e2e $(ARGS)

bench: $(READY) tools ## Compare speed and memory with yq, kustomize and crane
	$(BIN)/python -m tests.bench $(ARGS)

fuzz: $(READY) ## Fuzz one reader, as in: make fuzz TARGET=editor SECONDS=600
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(or $(TARGET),editor) $(or $(SECONDS),60)

docs: $(READY) ## Write the generated parts of the docs again
	$(BIN)/python -m tests.generated_docs

tools: $(READY) ## Install the real programs into .tools
	bash tests/e2e/install.sh $(BIN)/python

# Many tests start placer afresh, and each would compile it again where Python may not save bytecode.
compiled: $(READY)
	$(BIN)/python -m compileall -q src

clean:
	rm -rf .venv .venv-* .tools .mypy_cache .pytest_cache .ruff_cache

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev,dra,webhook]'
	touch $@
