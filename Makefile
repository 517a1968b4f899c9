PYTHON ?= python3
BIN := .venv/bin
DEVTOOLS := PYTHONPATH=dev $(BIN)/python -m devtools
PYTEST := $(BIN)/pytest $(PYTEST_ARGS)
# The tests start Python hundreds of times, and would compile every library anew each time.
unexport PYTHONDONTWRITEBYTECODE
# Tests with servers mostly wait. Those that share one are in a group, which stays in one process.
LANES ?= 3
UNIT_LANES := $(if $(filter 0,$(LANES)),0,auto)
IN_LANES := --numprocesses=$(LANES) --dist=loadgroup

.PHONY: help environment test quick lint generated unit simulation apiserver e2e generate demo soak bench
# The tiers would starve each other, and the cheap checks should fail first.
.NOTPARALLEL:

help: ## List the targets
	@sed -n 's/^\([a-z0-9]*\):.*## /\1\t/p' Makefile | expand -t 12

WITH_ROOT := $(if $(filter 0,$(shell id -u)),e2e)

test: lint unit simulation generated apiserver $(WITH_ROOT) ## Everything; the end-to-end tier only as root
ifndef WITH_ROOT
	@echo "Left out: the end-to-end tier (tests/e2e). Its sandbox runs a kubelet and containerd, which need root."
endif
ifndef FLUXMQ_BINARY
	@echo "Left out: the real-broker tests of FluxMQ. Set FLUXMQ_BINARY to run them."
endif

quick: lint unit ## Lint and unit tests

lint: environment ## Style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=dev $(BIN)/lint-imports

generated: environment ## Check that the generated files are up to date
	$(DEVTOOLS).generate --check

unit: environment ## Tests that need no server
	$(PYTEST) --numprocesses=$(UNIT_LANES) -m "not simulation" tests/unit

simulation: environment ## The reconciler over a model of Kubernetes and Kafka, in virtual time
	$(PYTEST) --numprocesses=$(UNIT_LANES) -m simulation tests/unit

apiserver: environment ## Tests against a real etcd and kube-apiserver
	$(PYTEST) $(IN_LANES) tests/apiserver

e2e: environment ## Tests against real brokers in the sandbox (root)
	$(PYTEST) $(IN_LANES) tests/e2e

soak: environment ## The long-running tests (root)
	$(PYTEST) tests/soak

bench: environment ## The benchmarks, or those in PARTS (root)
	@$(DEVTOOLS).bench $(PARTS)

generate: environment ## Rewrite the generated files
	$(DEVTOOLS).generate

demo: environment ## Walk through a refused typo, a held discard, a live edit and a roll (root)
	@$(DEVTOOLS).demo

environment: .venv/.synced

.venv/.synced: pyproject.toml uv.lock
	PYTHON=$(PYTHON) dev/uv sync --locked
	@touch $@
