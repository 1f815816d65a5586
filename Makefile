PYTHON ?= python3
KAFKA_PORT ?= 9092
REDIS_PORT ?= 6379
SHARED := $(or $(STIMMUNG_SHARED),../shared)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint spacy torch services teachers models
.PHONY: bench bench-capacity bench-learning bench-tiers bench-thesis bench-neural bench-metaphors

demo: .venv/with-test
	@$(BIN)/stimmung demo

test: .venv/with-test
	$(BIN)/pytest -n 2 --dist worksteal

# mypy and import-linter cannot follow the package-dir mapping, so they read an installed copy.
lint: .venv/with-lint .venv/with-torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint build/lib
	$(INSTALL) --no-deps --target build/lint .
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p stimmung
	cd build/lint && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

spacy: .venv/with-spacy
	$(BIN)/python -m spacy download de_core_news_sm
	$(BIN)/python -m spacy download en_core_web_sm

torch: .venv/with-torch

services:
	@$(PYTHON) ops/services.py --kafka-port $(KAFKA_PORT) --redis-port $(REDIS_PORT)

# Both go on where they were interrupted.
teachers: .venv/with-torch
	$(if $(CORPORA),,$(error Name the corpora: make $(MAKECMDGOALS) CORPORA=folder))
	$(BIN)/python ops/models/teachers.py "$(CORPORA)"

models: .venv/with-recipes teachers
	$(BIN)/python ops/models/build.py "$(CORPORA)"

bench: .venv/with-bench
	@PYTHONPATH=ops $(BIN)/python -m bench.ratios "$(or $(CORPORA),$(SHARED)/corpora)" $(ONLY)

bench-capacity: .venv/with-bench
	@PYTHONPATH=ops $(BIN)/python -m bench.capacity "$(or $(CORPORA),$(SHARED)/corpora)" $(ONLY)

bench-learning: .venv/with-test
	@PYTHONPATH=ops $(BIN)/python -m bench.learning "$(or $(CORPORA),$(SHARED)/corpora)"

# Needs the output of `make teachers`.
bench-tiers: .venv/with-bench .venv/with-torch
	@OMP_NUM_THREADS=1 PYTHONPATH=ops $(BIN)/python -m bench.tiers "$(or $(CORPORA),$(SHARED)/corpora)" $(ONLY)

# Every figure in docs/methods.md. LEXICONS holds the thesis's lexicons, as that page says.
bench-thesis: .venv/with-spacy
	@ops/bench/thesis.sh "$(or $(CORPORA),$(SHARED)/corpora)" "$(or $(LEXICONS),$(SHARED)/lexicons)"

# Every figure in docs/neural.md. It downloads an encoder.
bench-neural: .venv/with-spacy .venv/with-torch
	@ops/bench/neural.sh "$(or $(CORPORA),$(SHARED)/corpora)" "$(or $(LEXICONS),$(SHARED)/lexicons)"

# Every figure in docs/metaphors.md. It downloads an encoder, unless ONLY names other methods.
bench-metaphors: .venv/with-spacy .venv/with-torch
	@ops/bench/metaphors.sh "$(or $(CORPORA),$(SHARED)/corpora)" "$(ONLY)"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Stimmung needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Stimmung into .venv; the first time, this takes about a minute." >&2
	@$(INSTALL) -e ".[$*]"
	@touch $@
