# The way in from a fresh checkout. Each target first installs whatever it lacks.
#
#   make              build/tenon and the libraries, optimised
#   make demo         compiles the digits model and runs it from C
#   make test         the unit tests and the Python tests
#   make test-quick   the same, with only a few random graphs, stopping at the first failure
#   make test-targets a few random graphs on each lesser x86 instruction set
#   make test-full    adds the benchmark's models, which need PyTorch and downloads, and a browser
#   make bench        measures Tenon beside its peers; pass options in BENCH_FLAGS
#   make lint         clang-format, clang-tidy, ruff and mypy
#   make format       rewrites the sources in the project's format

BUILD ?= build
VENV ?= .venv
VENV_FULL ?= .venv-full
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

export TENON := $(abspath $(BUILD))/tenon
CONFIGURE = cmake -G Ninja -B $(BUILD) -DCMAKE_BUILD_TYPE=Release --log-level=WARNING $(CMAKE_FLAGS)
PYTEST = -m pytest --numprocesses $(JOBS) $(PYTEST_FLAGS)
# Those that this CPU runs.
X86_LEVELS = $(shell grep -qw sse4_2 /proc/cpuinfo && echo x86-64-v2) \
             $(shell grep -qw avx2 /proc/cpuinfo && echo x86-64-v3)
C_FILES = $(shell find bench examples include src tests -name '*.[ch]')

.PHONY: all demo test test-quick test-targets test-full bench lint format clean
.PHONY: packages emulators configure-tests unit-tests venv venv-full
.NOTPARALLEL:

all: packages
	$(CONFIGURE) -DTENON_TESTS=OFF
	cmake --build $(BUILD)

demo: all
	$(TENON) compile examples/digits/digits.onnx -o $(BUILD)/digits.so --name digits
	$(CC) -O2 -I$(BUILD) examples/digits/main.c $(abspath $(BUILD))/digits.so -o $(BUILD)/digits
	$(BUILD)/digits examples/digits/samples.txt

test: unit-tests venv emulators
	$(VENV)/bin/python $(PYTEST)

test-quick: unit-tests venv emulators
	TENON_TEST_SEEDS=8 $(VENV)/bin/python $(PYTEST) --exitfirst

test-targets: all venv
	for target in $(X86_LEVELS); do \
	  TENON_TEST_TARGET=$$target TENON_TEST_SEEDS=100..106 \
	    $(VENV)/bin/python $(PYTEST) tests/test_random_graphs.py::test_random_graph || exit; \
	done

test-full: unit-tests venv-full emulators
	@scripts/install-packages chromium
	$(VENV_FULL)/bin/python -m bench.models
	TENON_TEST_SEEDS=$${TENON_TEST_SEEDS:-128} $(VENV_FULL)/bin/python $(PYTEST) -m ""

bench: all venv-full
	@scripts/install-packages time
	$(VENV_FULL)/bin/python -m bench $(BENCH_FLAGS)

lint: configure-tests venv
	@scripts/install-packages clang-format clang-tidy
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	cmake --build $(BUILD) --target tenon_embedded
	find src tests/unit -name '*.c' | xargs -n 4 -P $(JOBS) clang-tidy -p $(BUILD) --quiet

format: venv
	@scripts/install-packages clang-format
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean:
	rm -rf $(BUILD)

packages:
	@scripts/install-packages gcc libc6-dev cmake ninja-build zlib1g-dev libdlpack-dev

emulators:
	@[ "$$(uname -m)" != x86_64 ] || \
	  scripts/install-packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

configure-tests: packages
	@scripts/install-packages libcmocka-dev
	$(CONFIGURE) -DTENON_TESTS=ON

unit-tests: configure-tests
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

venv:
	@scripts/install-venv $(VENV) requirements.txt

venv-full:
	@scripts/install-venv $(VENV_FULL) requirements-full.txt
