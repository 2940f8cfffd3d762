PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLD := $(VENV)-old-stack

.PHONY: install demo test test-old-stack lint

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/stevo demo

# Without compiled files, or with every installed plugin, each worker takes seconds longer to start.
test: $(VENV)/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --disable-plugin-autoload -p stevo -p xdist -n 3 --dist worksteal

# Beside a video model's old pins, in an environment of its own: the dataset download and judged runs.
# Vertex is left out, because its stand-in needs a development package.
test-old-stack: $(OLD)/.installed
	$(OLD)/bin/python -m pip check
	HF_HUB_OFFLINE=1 $(OLD)/bin/python -c 'import diffusers, transformers'
	$(OLD)/bin/python -m pytest -k 'not vertex' tests/benchmark/test_dataset.py tests/benchmark/test_through_pytest.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: run make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	@touch $@ $(VENV)/.installed

$(OLD)/.installed: pyproject.toml .ci/old-stack.txt | $(BIN)/python
	$(BIN)/python -m venv --clear $(OLD)
	$(OLD)/bin/python -m pip install --quiet --no-compile -r .ci/old-stack.txt -e .
	@touch $@
