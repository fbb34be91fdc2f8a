PYTHON ?= python3
BIN := .venv/bin
ACTIONLINT := .venv/actionlint/bin/actionlint

.PHONY: run site test test-all lint preview setup

# A few cases that are quick to build. `perfcore run` alone takes all the headline cases.
QUICK_CASES := -b '^lac\.(act|cycle)/tf_session/small' -b '^lac\.act/(torch_eager|jax_jit)/' \
	-b '^kalman\.filter/(tf_eager/small|tf_xla/full)' -b '^control_flow\.fizzbuzz/tf_function/small' \
	-b '^models\.gpt_inference/(tf_function|torch_eager|jax_jit)/'

run: .venv/.run
	$(BIN)/perfcore run $(QUICK_CASES)

site: .venv/.manual
	$(BIN)/zensical build --clean
	$(BIN)/asv publish
	@echo "Open html/index.html, or run \`make preview\`."

# The tests start hundreds of interpreters, which must not each compile the package.
# Most get one core each. Those of parallel code need every core, so they come last, when .ci/run has
# finished installing environments in the background.
test: TESTS := not slow
test-all: TESTS := slow or not slow
test test-all: .venv/.dev
	$(BIN)/python -m compileall -q perfcore
	$(BIN)/pytest -m 'not alone and ($(TESTS))' -n logical --dist worksteal
	$(BIN)/pytest -m 'alone and ($(TESTS))'

lint: .venv/.dev $(ACTIONLINT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(ACTIONLINT)

preview: .venv/.run
	$(BIN)/asv preview

setup: .venv/.run

# Debian's Python cannot put pip into a new environment without python3-venv; a pip outside it can.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "perfcore needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 2; }
	@$(PYTHON) -m venv .venv >/dev/null 2>&1 \
		|| { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install --quiet pip; } \
		|| { echo "This Python has no pip. On Debian and Ubuntu: apt install python3-venv" >&2; exit 2; }

# Most of the installed modules are never imported, and compiling them all is half of the time.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable

.venv/.run: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.manual: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[manual]'
	@touch $@ .venv/.run

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.run

$(ACTIONLINT): | .venv/.dev
	$(BIN)/python -c 'from perfcore.environments.conda_forge import install; install("actionlint", ".venv/actionlint")'
