# Every target sets up what it needs in .venv. PYTHON chooses the interpreter.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEMO := build/demo
export BACKPORT_TEST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/backport-tests

.PHONY: demo test test-releases lint schemas

demo: $(READY)
	rm -rf $(DEMO)
	$(BIN)/backport fetch pypi:vllm==0.29.0 $(DEMO)
	$(BIN)/backport apply qsa-clamp -C $(DEMO) --require-proof

test: $(READY)
	$(BIN)/pytest -n auto

test-releases: $(READY)
	BACKPORT_CACHE="$(BACKPORT_TEST_CACHE)" $(BIN)/backport matrix
	$(BIN)/pytest -n auto -m releases

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

schemas: $(READY)
	$(BIN)/python -m backport.formats.schemas schemas

# Torch goes in by itself, because its CUDA build asks for another Triton than the one pinned here.
$(READY): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	$(BIN)/python -m compileall -q backports kernels
	touch $@
