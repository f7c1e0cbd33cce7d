# The way in from a fresh checkout. Each target first installs whatever it lacks.
#
#   make                build/tenon and the libraries, optimised
#   make demo           compiles the digits model and runs it from C
#   make install        the command, libraries, headers and CMake package, under PREFIX
#   make deb            a Debian package, in dist/
#   make wheel          the Python wheel and sdist, in dist/
#   make extension      adds the Python package, to be imported from build/python
#   make test           the unit tests and the Python tests
#   make test-quick     the same, with only a few random graphs, stopping at the first failure
#   make test-targets   a few random graphs on each lesser x86 instruction set
#   make test-packages  uses an installed tree, the .deb and the wheel from outside the checkout
#   make test-full      adds the benchmark's models (PyTorch, downloads), packages and a browser
#   make bench          measures Tenon beside its peers; pass options in BENCH_FLAGS
#   make test-gpu       the CUDA tests, on an NVIDIA card; it installs nothing, nor does the next
#   make bench-gpu      measures Tenon beside PyTorch there; both take TENON=, built elsewhere
#   make kit            such a build, in dist/kit: the command and the Python package
#   make lint           clang-format, clang-tidy, ruff and mypy
#   make format         rewrites the sources in the project's format

BUILD ?= build
VENV ?= .venv
VENV_FULL ?= .venv-full
# Whether the tests build the Python package, which a sanitizer's build cannot serve.
EXTENSION ?= ON
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# For the GPU's targets: a Python with PyTorch, and the command that was given, if any.
PYTHON ?= python3
GPU_TENON := $(abspath $(or $(TENON),$(BUILD)-gpu/tenon))
GPU_BUILD := $(if $(TENON),,gpu-build)

export TENON := $(abspath $(BUILD))/tenon
CONFIGURE = cmake -G Ninja -B $(BUILD) -DCMAKE_BUILD_TYPE=Release --log-level=WARNING $(CMAKE_FLAGS)
WITH_PYTHON = -DTENON_PYTHON=$(EXTENSION) -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python
PYTEST = -m pytest --numprocesses $(JOBS) --dist worksteal $(PYTEST_FLAGS)
# A class stays on one worker, so that its package is built and installed once.
PACKAGE_TESTS = --dist loadscope tests/test_packages.py tests/test_add_model.py
# Those that this CPU runs.
X86_LEVELS = $(shell grep -qw sse4_2 /proc/cpuinfo && echo x86-64-v2) \
             $(shell grep -qw avx2 /proc/cpuinfo && echo x86-64-v3)
C_FILES = $(shell find bench examples include python src tests -name '*.[ch]')

.PHONY: all demo install deb wheel extension
.PHONY: test test-quick test-targets test-packages test-full bench lint format clean
.PHONY: test-gpu bench-gpu gpu-build kit
.PHONY: packages packagers emulators python-headers configure-tests unit-tests venv venv-full
.NOTPARALLEL:

all: packages
	$(CONFIGURE) -DTENON_TESTS=OFF -DTENON_PYTHON=OFF
	cmake --build $(BUILD)

demo: all
	$(TENON) compile examples/digits/digits.onnx -o $(BUILD)/digits.so --name digits
	$(CC) -O2 -I$(BUILD) examples/digits/main.c $(abspath $(BUILD))/digits.so -o $(BUILD)/digits
	$(BUILD)/digits examples/digits/samples.txt

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)" --strip

deb: all packagers
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb
	mkdir -p dist && mv $(BUILD)/deb/*.deb dist

wheel: packages python-headers
	scripts/build-wheel $(VENV) dist

extension: packages python-headers
	$(CONFIGURE) -DTENON_TESTS=OFF $(WITH_PYTHON)
	cmake --build $(BUILD)

test: unit-tests venv emulators
	$(VENV)/bin/python $(PYTEST)

test-quick: unit-tests venv emulators
	TENON_TEST_SEEDS=8 $(VENV)/bin/python $(PYTEST) --exitfirst

test-targets: all venv
	for target in $(X86_LEVELS); do \
	  TENON_TEST_TARGET=$$target TENON_TEST_SEEDS=100..106 \
	    $(VENV)/bin/python $(PYTEST) tests/test_random_graphs.py::test_random_graph || exit; \
	done

# The wheel's builds get the same flags as this one, so that ccache can serve them.
test-packages test-full: export CMAKE_C_COMPILER_LAUNCHER = ccache
test-packages test-full: export CCACHE_BASEDIR = $(CURDIR)
test-packages test-full: export CMAKE_ARGS = $(CMAKE_FLAGS)
test-packages: packagers all python-headers emulators
	$(VENV)/bin/python $(PYTEST) -m "packages and not slow" $(PACKAGE_TESTS)

test-full: packagers unit-tests venv-full emulators
	@scripts/install-packages chromium musl-tools
	$(VENV_FULL)/bin/python -m bench.models
	TENON_TEST_SEEDS=$${TENON_TEST_SEEDS:-128} $(VENV_FULL)/bin/python $(PYTEST) -m "not packages"
	$(VENV_FULL)/bin/python $(PYTEST) -m packages $(PACKAGE_TESTS)

bench: extension venv-full
	@scripts/install-packages time
	$(VENV_FULL)/bin/python -m bench $(BENCH_FLAGS)

test-gpu: $(GPU_BUILD)
	TENON=$(GPU_TENON) TENON_TEST_CARD=$${TENON_TEST_CARD:-full} $(PYTHON) -m pytest tests/gpu -m card \
	  $$($(PYTHON) -c 'import xdist' 2>/dev/null && echo --numprocesses $(JOBS)) $(PYTEST_FLAGS)

bench-gpu: $(GPU_BUILD)
	TENON=$(GPU_TENON) $(PYTHON) -m bench.gpu $(BENCH_FLAGS)

gpu-build:
	cmake -B $(BUILD)-gpu -DTENON_TESTS=OFF -DTENON_PYTHON=ON --log-level=WARNING $(CMAKE_FLAGS) \
	  -DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	cmake --build $(BUILD)-gpu --parallel $(JOBS)

kit: extension
	rm -rf dist/kit && mkdir -p dist/kit
	cp -RL $(BUILD)/tenon $(BUILD)/libtenon_runtime.so.0 $(BUILD)/python dist/kit

# Only generated code has these, so no file of the build includes them.
PASTED_HEADERS = src/runtime/embed/external.h src/runtime/embed/tvm_ffi.h

lint: configure-tests venv
	@scripts/install-packages clang-format clang-tidy
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	cmake --build $(BUILD) --target tenon_embedded
	clang-tidy --quiet $(PASTED_HEADERS) -- -x c -std=c11 -D_GNU_SOURCE -Isrc
	$(VENV)/bin/mypy & \
	  find python src tests/unit -name '*.c' | xargs -n 4 -P $(JOBS) clang-tidy -p $(BUILD) --quiet \
	  && wait $$!

format: venv
	@scripts/install-packages clang-format
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean:
	rm -rf $(BUILD)

packages:
	@scripts/install-packages gcc libc6-dev cmake ninja-build zlib1g-dev libdlpack-dev

packagers:
	@scripts/install-packages dpkg-dev file ccache git pkg-config

python-headers: venv
	@folder=$$($(VENV)/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))'); \
	  [ -f "$$folder/Python.h" ] || scripts/install-packages python3-dev

emulators:
	@[ "$$(uname -m)" != x86_64 ] || \
	  scripts/install-packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

configure-tests: packages python-headers
	@scripts/install-packages libcmocka-dev g++ clang libblas-dev pocl-opencl-icd ocl-icd-opencl-dev
	$(CONFIGURE) -DTENON_TESTS=ON $(WITH_PYTHON)

unit-tests: configure-tests
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

venv:
	@scripts/install-venv $(VENV) requirements.txt

venv-full:
	@scripts/install-venv $(VENV_FULL) requirements-full.txt
