PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test manual gpu-check lint wheel

demo: $(VENV)/installed
	$(BIN)/jaxmed demo

test: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

manual: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 tests/check_manual.py

gpu-check: $(VENV)/cuda/installed
	MALLOC_ARENA_MAX=2 PYTHONPATH=$(VENV)/cuda \
	$(BIN)/pytest --noconftest --capture sys --numprocesses 2 --max-worker-restart 99 \
		tests/check_gpu.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/installed
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# XLA's GPU compiler without the libraries that only running needs, apart from the other packages.
$(VENV)/cuda/installed: $(VENV)/installed
	rm -rf $(@D)
	version=$$($(BIN)/python -c 'import jaxlib; print(jaxlib.__version__)') && \
	$(BIN)/pip install --quiet --no-deps --target $(@D) \
		jax-cuda12-plugin==$$version jax-cuda12-pjrt==$$version \
		nvidia-cuda-nvcc-cu12 nvidia-cuda-runtime-cu12 nvidia-nvjitlink-cu12
	touch $@
