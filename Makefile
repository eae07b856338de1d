PYTHON ?= python$(file <.python-version)
BIN := .venv/bin

.PHONY: demo test lint wheel

demo: .venv/.sim
	$(BIN)/skitter demo

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# After the venv, so that PyBullet is compiled once: pip keeps what it built.
wheel: | .venv/.dev
	.ci/wheel $(PYTHON)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

# One stamp for each extra, so that the demo never installs torch.
.venv/.%: setup.cfg constraints.txt .venv/pyvenv.cfg
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
