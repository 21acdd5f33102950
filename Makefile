# Each target does its own set-up in a virtual environment. Only Python 3.11 or later is needed.

PYTHON ?= python3
VENV := .venv
BENCH_VENV := .venv-bench
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-oldest conformance lint docs wheel bench bench-dask sweep

# Split, scale, tune and score on the bundled digits.
demo: $(VENV)/has-briskit
	$(VENV)/bin/python -m briskit compare

# ARGS goes to pytest, as in `make test ARGS=tests/neighbors`.
test: $(VENV)/has-test
	$(VENV)/bin/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

# The tests on the oldest release of each dependency, which needs Python 3.11.
test-oldest:
	mkdir -p build
	$(PYTHON) tools/oldest.py > build/oldest.txt
	PIP_CONSTRAINT="$(CURDIR)/build/oldest.txt" $(MAKE) test VENV=.venv-oldest

# scikit-learn's own tests, on the patched library. PACKAGES selects, as in PACKAGES="svm tree".
conformance: $(VENV)/has-test
	$(VENV)/bin/python -m tools.conformance $(PACKAGES) --numprocesses=auto --maxprocesses=4 $(ARGS)

lint: $(VENV)/has-lint
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# The manual, as a site in build/site. A broken link or a page outside the navigation fails it.
docs: $(VENV)/has-docs
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" mkdocs build

wheel: $(VENV)/has-briskit
	rm -rf dist
	$(VENV)/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	$(VENV)/bin/python tools/check_wheel.py dist/*.whl

# FAMILY selects, as in `make bench FAMILY=neighbors`. ARGS=--help lists the other options.
bench: $(BENCH_VENV)/has-peers
	$(BENCH_VENV)/bin/python -m benchmarks $(FAMILY) $(ARGS)

# Needs 32 GB of temporary files, and about six minutes. ARGS=--help lists the options.
bench-dask: $(BENCH_VENV)/has-peers
	$(BENCH_VENV)/bin/python $(INSTALL) --editable ".[dask]"
	$(BENCH_VENV)/bin/python -m benchmarks.out_of_core $(ARGS)
	$(BENCH_VENV)/bin/python -m benchmarks.traffic

sweep: $(BENCH_VENV)/has-peers
	$(BENCH_VENV)/bin/python -m benchmarks.sweep $(ARGS)

$(VENV)/has-briskit $(BENCH_VENV)/has-briskit: pyproject.toml
	$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('briskit needs Python 3.11 or later: name one, as in make PYTHON=python3.12')"
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --editable .
	touch $@

$(VENV)/has-test $(VENV)/has-lint $(VENV)/has-docs: $(VENV)/has-%: $(VENV)/has-briskit
	$(@D)/bin/python $(INSTALL) --editable ".[$*]"
	touch $@

# The constraints keep a peer from changing the versions on which the others are timed.
$(BENCH_VENV)/has-peers: $(BENCH_VENV)/has-briskit benchmarks/peers.txt
	$(@D)/bin/python -m pip freeze --exclude-editable > $(@D)/constraints.txt
	for peer in $$(cat benchmarks/peers.txt); do \
		$(@D)/bin/python $(INSTALL) --constraint $(@D)/constraints.txt $$peer \
			|| echo "$$peer does not install here, and is skipped."; \
	done
	touch $@
