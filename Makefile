# uv builds each environment from uv.lock. Without uv on PATH, $(PYTHON) of any version installs it.
PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
UV := $(or $(shell command -v uv),.venv-uv/bin/uv)
CONDA_PYTHON := $(CURDIR)/.venv-python
export PATH := $(PATH):$(CONDA_PYTHON)/bin

# Serving needs no torch, the two ONNX Runtime builds cannot share an environment, and KeyBERT's
# libraries conflict with training's.
SERVE := .venv
GPU := .venv-gpu
DEV := .venv-dev
GPU_DEV := .venv-gpu-dev
PEERS := .venv-peers
GPU_OPTIONS := --group gpu --no-install-package onnxruntime
DEV_OPTIONS := --extra train --extra spark --group dev
$(GPU)/installed: SYNC_OPTIONS := $(GPU_OPTIONS)
$(DEV)/installed: SYNC_OPTIONS := $(DEV_OPTIONS)
$(GPU_DEV)/installed: SYNC_OPTIONS := $(DEV_OPTIONS) $(GPU_OPTIONS)
$(PEERS)/installed: SYNC_OPTIONS := --only-group peers

# $(call sync,ENVIRONMENT_DIRECTORY,OPTIONS)
sync = UV_PROJECT_ENVIRONMENT=$(1) $(UV) sync --quiet --compile-bytecode $(2)

.DEFAULT_GOAL := serve
.PHONY: serve serve-gpu test test-system test-images quality speed gpu-report study check-lock find-python

serve: $(SERVE)/installed
	exec $(SERVE)/bin/keyphrase serve

serve-gpu: $(GPU)/installed
	exec $(GPU)/bin/keyphrase serve --device cuda

test: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy -p keyphrase
	$(DEV)/bin/mypy benchmarks
	$(DEV)/bin/lint-imports
	$(DEV)/bin/pytest -m "not system and not images" --numprocesses 2 --dist loadfile

test-system: $(DEV)/installed
	$(DEV)/bin/pytest -m system

test-images: $(DEV)/installed
	.ci/install-packages buildah debootstrap
	$(DEV)/bin/pytest -m images

quality: $(DEV)/installed $(PEERS)/installed
	$(DEV)/bin/python -m benchmarks.quality.keyphrases "$(DATA)" --peers $(PEERS)/bin/python $(if $(BEFORE),--before "$(BEFORE)")

speed: $(DEV)/installed $(PEERS)/installed
	$(call sync,$(DEV),--inexact --group bench)
	$(DEV)/bin/python -m benchmarks.speed.engine $(PAPERS) --keybert $(PEERS)/bin/python --device $(or $(DEVICE),cpu)

gpu-report: $(GPU_DEV)/installed
	$(GPU_DEV)/bin/python -m benchmarks.gpu.report $(PAPERS) --recipe gan-mr

study: $(DEV)/installed
	$(DEV)/bin/keyphrase study reduced --out runs/study --report docs/study --page docs/study.md \
		--train "$(DATA)"/corpus/cs.train-*.jsonl.xz --valid "$(DATA)"/corpus/cs.valid.jsonl.xz \
		--test "$(DATA)"/corpus/cs.test.jsonl.xz \
		$(foreach set,inspec nus krapivin kp20k-1000,"$(DATA)"/benchmarks/tokenised/$(set).test.jsonl)

check-lock: find-python
	$(UV) lock --check

%/installed: pyproject.toml uv.lock .python-version | find-python
	$(call sync,$*,$(SYNC_OPTIONS))
	touch $@

# Use an installed interpreter, or else fetch conda-forge's build, or else uv's.
find-python: $(filter .venv-uv/%,$(UV))
	@$(UV) python find $(PYTHON_VERSION) >/dev/null 2>&1 \
		|| { command -v micromamba >/dev/null && micromamba create --quiet --yes \
			--prefix "$(CONDA_PYTHON)" --channel conda-forge python=$(PYTHON_VERSION); } \
		|| $(UV) python install --quiet --no-bin $(PYTHON_VERSION) 2>/dev/null \
		|| { echo "Python $(PYTHON_VERSION) was not found and could not be downloaded:" \
			"install it from python.org, and put python$(PYTHON_VERSION) on PATH." >&2; exit 1; }

# In this directory, pyenv's python3 fails if it lacks the version in .python-version.
.venv-uv/bin/uv:
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.venv-uv"
	.venv-uv/bin/python -m pip install --quiet uv
