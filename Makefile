# Thin wrappers over the CMake presets. Each target first installs what it lacks, saying so.
JOBS ?= $(shell nproc)
PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tilemul/peers
# Flags for the race, such as --match deep or --races one-thread.
RACE ?=
# The commit that `make compare` races the working tree against.
BASE ?= HEAD
# How test-wheel installs the package: any of wheel, folder and git.
ROUTES ?= wheel
# How long `make fuzz` spends on each parser.
FUZZ_SECONDS ?= 600

PYTHON := $(CURDIR)/build/venv/bin/python
DEMO := build/demo
# The tools that inspect the CUDA back end, if it is built.
CUDA := $(if $(shell command -v nvcc || ls /usr/local/cuda/bin/nvcc 2>/dev/null)$(CUDACXX),cuda)
# What the `test` preset needs to configure, whichever of its tests then run.
TEST_DEPS := build test opencl $(CUDA)

# $(call compile,PRESET[,CMAKE FLAGS])
compile = cmake --preset $(1) $(2) --log-level=WARNING && cmake --build --preset $(1) -j $(JOBS)

.PHONY: all demo quick test test-arm test-onednn test-torch test-wheel test-all fuzz lint format bench compare clean
.NOTPARALLEL:

all:
	@scripts/install-deps build
	$(call compile,release)

# It leaves out the CUDA back end, which takes as long again to compile.
demo:
	@scripts/install-deps build
	$(call compile,release) --target tilemul_cli tilemul_blas demo_files
	@mkdir -p $(DEMO)
	build/release/examples/demo_files write $(DEMO)/a.npy $(DEMO)/b.npy
	build/release/tilemul run $(DEMO)/a.npy $(DEMO)/b.npy -o $(DEMO)/c.npy --verbose
	build/release/examples/demo_files check $(DEMO)/a.npy $(DEMO)/b.npy $(DEMO)/c.npy
	build/release/tilemul bench 1024x1024x1024

# The loop for work on the CPU's kernels. It shares its objects with `make test`.
quick:
	@scripts/install-deps $(TEST_DEPS)
	cmake --preset test --log-level=WARNING && cmake --build --preset quick -j $(JOBS)
	ctest --preset quick -j $(JOBS) --progress

test:
	@scripts/install-deps $(TEST_DEPS)
	$(call compile,test)
	ctest --preset test -j $(JOBS)

test-arm:
	@scripts/install-deps build arm
	$(call compile,arm)
	ctest --preset arm -j $(JOBS)

test-onednn:
	@scripts/install-deps $(TEST_DEPS) bench
	cd bench && $(PYTHON) -m race.peers $(PEERS) onednn
	$(call compile,test,-DTILEMUL_PEERS_DIR=$(PEERS))
	ctest --preset test -R onednn

test-torch:
	@scripts/install-deps $(TEST_DEPS) torch
	$(call compile,test)
	ctest --preset pytorch

test-wheel:
	@scripts/install-deps build test
	tests/install/check_python.sh $(PYTHON) $(ROUTES)

# Address randomisation is off because older sanitizer runtimes crash under newer kernels' layouts.
test-all: test test-arm test-onednn test-torch test-wheel
	@scripts/install-deps clang
	$(call compile,asan)
	scripts/without-aslr ctest --preset asan -j $(JOBS)
	$(call compile,tsan)
	scripts/without-aslr ctest --preset tsan -j $(JOBS)

fuzz:
	@scripts/install-deps build test clang
	$(call compile,fuzz)
	TILEMUL_FUZZ_SECONDS=$(FUZZ_SECONDS) scripts/without-aslr \
	  ctest --test-dir build/fuzz/tests/fuzz --output-on-failure --timeout 86400 -j $(JOBS)

lint:
	@scripts/install-deps build test arm torch bench lint opencl $(CUDA)
	scripts/lint $(PEERS)

format:
	@scripts/install-deps lint
	git ls-files -co --exclude-standard '*.[ch]' '*.[ch]pp' '*.cu' '*.cuh' '*.cl' | xargs clang-format-19 -i
	$(PYTHON) -m ruff format

bench:
	@scripts/install-deps build bench opencl
	cd bench && $(PYTHON) -m race.peers $(PEERS)
	$(call compile,bench,-DTILEMUL_PEERS_DIR=$(PEERS))
	PYTHONPATH=bench $(PYTHON) -m race --build build/bench --peers $(PEERS) --out build/results $(RACE)

compare:
	@scripts/install-deps build
	@scripts/compare $(BASE) $(RACE)

clean:
	rm -rf build
