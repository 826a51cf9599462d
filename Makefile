# On Linux, PyPI's torch brings gigabytes of CUDA. For the CPU build, add this to the first command:
#   make demo PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
VERSION := $(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --editable

# Prints an interpreter's path if it is of that version.
PROBE := import sys; "%d.%d" % sys.version_info[:2] == "$(VERSION)" and print(sys.executable)
ifeq ($(shell $(BIN)/python -c '$(PROBE)' 2>/dev/null),)
.PHONY: .venv/pyvenv.cfg
endif
PYTHON ?= $(shell for each in python$(VERSION) python3 python "$$(uv python find --system $(VERSION) 2>/dev/null)"; \
	do "$$each" -c '$(PROBE)' 2>/dev/null | grep . && break; done)

.PHONY: demo test lint

demo: .venv/installed-demo
	$(BIN)/openworld demo $(ARGS)

# One thread per worker: numerical libraries that compete for cores slow each other badly.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/pyvenv.cfg:
	$(if $(shell "$(PYTHON)" -c '$(PROBE)' 2>/dev/null),,$(error Python $(VERSION) is needed: get it with `uv python install $(VERSION)` or from python.org))
	"$(PYTHON)" -m venv --clear .venv

# The demo does not wait for Ray, the brokers' clients and the test tools.
.venv/installed-demo: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed-demo
