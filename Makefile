# `make demo` and `make test` each build their own virtual environment.
PYTHON ?= python3
FOLDERS := $(patsubst %/py.typed,%,$(wildcard */py.typed))
PACKAGES := $(addprefix swaynet.,$(FOLDERS))
SOURCES := $(shell find $(FOLDERS) -type f -not -path '*/__pycache__/*')

.PHONY: demo test benchmarks clean
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	.venv-demo/bin/swaynet demo --out results/demo-$(shell date +%Y%m%d-%H%M%S)

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy $(addprefix -p ,$(PACKAGES))
	.venv-test/bin/lint-imports
	OPENBLAS_NUM_THREADS=1 .venv-test/bin/pytest -q -n auto --maxprocesses 4 --dist loadgroup --doctest-modules --pyargs tests $(PACKAGES)

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks $(ONLY)

EXTRAS_test := [test,viz,cluster]
EXTRAS_benchmarks := [test,viz,cluster,peers]

# An ordinary install, so that the tests run what users get.
.venv-%/installed: setup.py setup.cfg pyproject.toml $(SOURCES)
	test -d .venv-$* || $(PYTHON) -m venv .venv-$*
	rm -rf build
	.venv-$*/bin/python -m pip install --quiet ".$(EXTRAS_$*)"
	touch $@

clean:
	rm -rf .venv-* build *.egg-info
