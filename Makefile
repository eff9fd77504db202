PYTHON ?= $(shell command -v python3.11 || command -v python3)
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test bench everything faults coverage drawn sweep up constraints

run: .venv/installed
	$(BIN)/bootfit serve --example --port $(PORT)

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist worksteal

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

everything: .venv/installed-dev
	$(BIN)/python -m benchmarks.everything --only '$(ONLY)'

faults: .venv/installed-dev
	$(BIN)/python -m benchmarks.faults $(SEED)

coverage: .venv/installed-dev
	$(BIN)/python -m benchmarks.coverage --only '$(ONLY)'
	$(if $(ONLY),,$(BIN)/python -m benchmarks.coverage.looks)

drawn: .venv/installed-dev
	$(BIN)/python -m benchmarks.coverage.drawn $(if $(SEED),--seed $(SEED)) $(if $(DATASETS),--datasets $(DATASETS))

sweep: .venv/installed-dev
	$(BIN)/python -m benchmarks.sweep --only '$(ONLY)'

up: .env
	docker compose up --build --detach
	@echo "The API is at http://127.0.0.1:$${BOOTFIT_PORT:-8000}. Its key is BOOTFIT_INITIAL_KEY in .env."

.env:
	@umask 077; for name in POSTGRES_PASSWORD REDIS_PASSWORD BOOTFIT_INITIAL_KEY; do \
		echo "$$name=$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@

# Pins whatever is installed. Run it after adding or upgrading a dependency.
constraints: .venv/installed-dev
	$(BIN)/pip list --format freeze --exclude bootfit --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed

.venv/installed-bench: .venv/installed-dev
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	touch $@
