PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

export ORT_DISABLE_TELEMETRY ?= 1

.PHONY: run test lint wheel-test benchmark docs

run: $(VENV)/.app
	$(BIN)/foldlight $(if $(MODEL),"$(MODEL)")

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test:
	.ci/wheel-test $(PYTHON)

# The models are kept in the folder MODELS, and PARTS picks some of the benchmarks; see docs/benchmarks.md.
benchmark: $(VENV)/.dev
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install -q onnxsim onnxslim onnxscript onnxruntime netron playwright \
		sympy torch==2.13.0 transformers==5.27.1
	FOLDLIGHT_PEER_PYTHON=$(CURDIR)/.venv-peers/bin/python \
		$(BIN)/python -m tests.benchmarks "$(or $(MODELS),.benchmark-models)" $(PARTS)

docs: $(VENV)/.dev
	$(BIN)/python -m tests.docs.reference
	$(BIN)/python -m tests.docs.ort_operators
	$(BIN)/python -m tests.docs.pictures

$(VENV)/.app: pyproject.toml
	.ci/debian-install $$(cat resources/foldlight_resources/debian-packages.txt) \
		$$($(PYTHON) -c 'import ensurepip' 2>/dev/null || echo python3-venv)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e '.[kernels]'
	touch $@

$(VENV)/.dev: $(VENV)/.app
	$(BIN)/python -m pip install -q -e '.[kernels,dev]'
	touch $@
