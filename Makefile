PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt

.PHONY: install demo serve test lint bench constraints

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/lowfold demo

serve: .venv/.installed
	$(BIN)/lowfold serve

# The tests' fits are too small to gain from threads, so each core runs tests of its own.
# They start hundreds of processes, each of which would compile the source again if Python is set
# to write no bytecode.
test: .venv/.installed-dev
	$(BIN)/python -m compileall -q lowfold app workers
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the tables and plots of docs/benchmarks.md: make bench DATA=folder BEFORE=checkout [ONLY=pattern]
bench: .venv/.installed-dev .venv-peers/.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.publish --only '$(ONLY)' $(if $(DATA),--data '$(DATA)') \
	  $(if $(BEFORE),--before '$(BEFORE)')

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --disable-pip-version-check --requirement $<
# With its own requirements, TabularARGN's package would bring another torch.
	.venv-peers/bin/python -m pip install --disable-pip-version-check --no-deps mostlyai-engine opacus opt_einsum
	@touch $@

# Pins what is in .venv. The build tag is dropped so that each platform gets its own torch.
constraints:
	{ echo "# A tested set of versions, written by 'make constraints'."; \
	  $(BIN)/python -m pip freeze --exclude-editable | sed 's/+[a-z0-9.]*$$//'; } > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "Lowfold needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed
