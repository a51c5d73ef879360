PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint proofs pytest peers

demo: .venv/installed
	$(BIN)/tiltwise demo

test: lint proofs pytest

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The `lake` on PATH if it is the pinned version, or else one installed into .toolchain.
proofs: export PATH := $(CURDIR)/.toolchain/bin:$(PATH)
proofs: | .venv/installed-test
	$(BIN)/python scripts/install_lean.py .toolchain
	$(BIN)/python scripts/check_proofs.py

pytest: .venv/installed-test
	$(BIN)/pytest -n 2

peers: .venv-peers/installed
	.venv-peers/bin/python python/benchmarks/peers.py $(ARGS)

# tinyDA pins NumPy below 2, where Tiltwise does not run, though its samplers need nothing so old.
# So it goes into an environment of its own, without its pins, after the packages that it imports.
.venv-peers/installed: pyproject.toml
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --editable . ray tqdm "arviz<1" "matplotlib<3.11"
	.venv-peers/bin/pip install --quiet --no-deps tinyDA==0.9.21
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@ .venv/installed
