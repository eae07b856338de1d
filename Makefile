PYTHON ?= python3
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

wheel:
	.ci/wheel $(PYTHON)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that the demo never installs torch.
.venv/.%: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
