# Each target sets up .venv by itself. Choose the interpreter with `make PYTHON=python3.13 ...`.
# chDB, the embedded ClickHouse, has no build for Python 3.15.
SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python $(SUPPORTED) && echo $$python && exit; done; echo python3)
# Tests mostly wait for other processes, so more of them than there are cores can run at once.
JOBS ?= 4
# The tests start hundreds of processes, which would each compile the code anew.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: run demo test test-all lint bench soak constraints

run: .venv/installed
	@$(BIN)/hopcount serve

demo: .venv/installed
	@$(BIN)/hopcount demo

test: .venv/installed-dev
	$(BIN)/pytest -n $(JOBS) -m 'not servers and not browser' $(ARGS)

test-all: .venv/installed-dev
	$(BIN)/pytest -n $(JOBS) $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m bench $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m tests.soak $(ARGS)

# Pins the versions that .venv holds now. Upgrade there and run the tests first.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable \
		--exclude pip --exclude setuptools --exclude uv > .venv/frozen
	{ echo '# The tested versions. `make constraints` writes this file.'; cat .venv/frozen; } \
		> constraints.txt

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Hopcount into .venv. The first time takes a minute or two."
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Hopcount and its test tools into .venv. The first time takes a minute or two."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed

# pip is the last thing that venv writes, so a run that failed halfway is done again.
$(BIN)/pip:
	@$(PYTHON) $(SUPPORTED) || { \
		found=$$($(PYTHON) -V 2>&1 | grep ^Python || echo missing); \
		echo "Hopcount needs Python 3.11 to 3.14, but $(PYTHON) is $$found."; \
		echo "Install one, or name it: make PYTHON=/path/to/python3.13 $(MAKECMDGOALS)"; \
		exit 1; } >&2
	$(PYTHON) -m venv .venv
