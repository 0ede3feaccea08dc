# Every target sets up what it needs in .venv. PYTHON chooses the interpreter.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEMO := build/demo
export BACKPORT_TEST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/backport-tests

# One worker for each core, so Torch gets one thread in each. A worker that is done takes over another's tests.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test test-releases lint schemas bytecode

demo: $(READY)
	rm -rf $(DEMO)
	$(BIN)/backport fetch pypi:vllm==0.29.0 $(DEMO)
	$(BIN)/backport apply qsa-clamp -C $(DEMO) --require-proof

test: bytecode
	$(PYTEST)

test-releases: bytecode
	BACKPORT_CACHE="$(BACKPORT_TEST_CACHE)" $(BIN)/backport matrix
	$(PYTEST) -m releases

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

schemas: $(READY)
	$(BIN)/python -m backport.formats.schemas schemas

# Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile every edited module again.
bytecode: $(READY)
	$(BIN)/python -m compileall -q backports kernels

# Torch goes in by itself, because its CUDA build asks for another Triton than the one pinned here.
$(READY): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	$(BIN)/python -m compileall -q backports kernels
	touch $@
