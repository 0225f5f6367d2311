PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
GRAFANA := tests/deploy/grafana
SERVERS := $(patsubst tests/servers/%.txt,build/servers/%/.installed,$(wildcard tests/servers/*.txt))

# Tests start Python hundreds of times, and without bytecode each start takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench deploy generate servers grafana

demo: $(VENV)/.installed
	$(BIN)/evalmon demo $(ARGS)

# Three workers for two cores, since many tests wait for a server. Idle BLAS threads would spin.
test: $(VENV)/.installed-dev $(if $(shell command -v npm),grafana)
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -rs -n 3 --dist worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

deploy: $(VENV)/.installed-dev
	$(BIN)/python -m deploy.generate

generate: deploy
	$(BIN)/python -m scripts.keywords
	$(BIN)/python -m docs.generate

servers: $(SERVERS)

grafana: $(GRAFANA)/node_modules

# Each model server has an environment of its own, since their requirements clash.
build/servers/%/.installed: tests/servers/%.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --requirements $<
	touch $@

$(GRAFANA)/node_modules: $(GRAFANA)/package.json
	cd $(GRAFANA) && npm install --loglevel=error --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --editable '.[dev]'
	touch $@
