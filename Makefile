PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint proofs pytest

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

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@ .venv/installed
