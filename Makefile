# Each target builds the virtual environment that it needs.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
FOLDERS := $(patsubst %/py.typed,%,$(wildcard */py.typed))
PACKAGES := $(addprefix swaynet.,$(FOLDERS))
SETTINGS := setup.py setup.cfg pyproject.toml
SOURCES := $(SETTINGS) $(shell find $(FOLDERS) -type f -not -path '*/__pycache__/*')
PYTEST := bin/pytest -q -n auto --maxprocesses 4 --dist loadgroup
SPHINX := bin/sphinx-build -q --fail-on-warning docs site
# Both papers, Mesa's contract, and what passes through pandas, xarray and SciPy.
CORE := tests/datasets tests/files/test_tables.py tests/files/test_saving.py \
	$(addprefix tests/networks/test_,balance.py graph_files.py network.py) \
	$(addprefix tests/models/test_,mesa_versions.py social_learning.py) \
	tests/inference/opinions/test_paper_method.py tests/inference/test_influence_paper.py

.PHONY: demo test lint suite quick test-versions test-oldest test-newest docs pictures benchmarks clean
.PRECIOUS: .venv-%/installed
suite quick test-oldest test-newest: export OPENBLAS_NUM_THREADS = 1
# Installs leave bytecode to the first import. Without it, each process that a test starts is slow.
unexport PYTHONDONTWRITEBYTECODE

demo: .venv-demo/installed
	.venv-demo/bin/swaynet demo --out results/demo-$(shell date +%Y%m%d-%H%M%S)

test: lint suite

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy $(addprefix -p ,$(PACKAGES))
	.venv-test/bin/lint-imports
	.venv-test/$(SPHINX)

suite: .venv-test/installed
	.venv-test/$(PYTEST) --doctest-modules --pyargs tests $(PACKAGES)

quick: .venv/installed
	.venv/bin/ruff check .
	.venv/$(PYTEST) $(or $(ONLY),$(CORE))

test-versions: test-oldest test-newest

test-oldest test-newest: test-%: .venv-%/installed
	.venv-$*/$(PYTEST) $(or $(ONLY),$(CORE))

docs: .venv/installed
	.venv/$(SPHINX)

pictures: .venv/installed
	mkdir -p build
	.venv/bin/pytest -q tests/test_docs.py -k tutorials --basetemp build/pictures
	cp build/pictures/*[0-9]/*.png docs/tutorials

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks $(ONLY)

EXTRAS_test := [test,viz,cluster,docs]
EXTRAS_benchmarks := [test,viz,cluster,peers]

# An editable install, in which an edit acts at once.
.venv/installed: $(SETTINGS)
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable ".$(EXTRAS_test)"
	touch $@

# An ordinary install, so that the tests run what users get.
.venv-%/installed: $(SOURCES)
	test -d .venv-$* || $(PYTHON) -m venv .venv-$*
	rm -rf build
	.venv-$*/bin/python -m pip install --quiet --no-compile ".$(EXTRAS_$*)"
	touch $@

RESOLUTION_oldest := lowest-direct
RESOLUTION_newest := highest
.venv-newest/installed: PYTHON := $(NEWEST_PYTHON)

# Unlike pip, uv can choose the lower bounds.
.venv-oldest/installed .venv-newest/installed: .venv-%/installed: $(SETTINGS)
	$(PYTHON) -m venv --clear .venv-$*
	.venv-$*/bin/python -m pip install --quiet pytest pytest-xdist uv
	.venv-$*/bin/uv pip install --quiet --python .venv-$* --resolution $(RESOLUTION_$*) --editable .
	touch $@

clean:
	rm -rf .venv .venv-* build site *.egg-info
