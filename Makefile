PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet
# The test workers and the kernels already use every core.
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: demo test lint docs docs-zensical bench bench-check check pages

demo: .venv/base  ## Simulate, solve and grade the ten cases, and write their reports
	$(BIN)/genestats demo

test: .venv/dev  ## Tests and doctests
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/dev  ## Style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev  ## Build the site in site/
	$(BIN)/mkdocs build --strict --quiet

docs-zensical: .venv/dev  ## The same with Zensical, the successor of Material for MkDocs
	$(INSTALL) zensical
	$(BIN)/zensical build --strict

bench: .venv/dev  ## Time the benchmarks, save the run and compare it with the last
	$(BIN)/pytest benchmarks -q --benchmark-autosave --benchmark-columns=min,median \
		$(if $(wildcard .benchmarks/*/*.json),--benchmark-compare)

bench-check: .venv/dev  ## Fail on a threefold slowdown or doubled memory
	$(BIN)/python -m benchmarks.check

check: lint test docs  ## All of the above but the demo, with one untimed pass of the benchmarks
	$(BIN)/pytest benchmarks -q -n auto --dist loadfile --benchmark-disable -m "not large"

pages: .venv/dev  ## Rewrite the generated pages and llms.txt
	$(BIN)/python -m tools.pages

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

.venv/dev: .venv/base
	$(INSTALL) -e '.[dev]'
	touch $@
