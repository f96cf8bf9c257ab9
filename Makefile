# Each of these installs what it needs first.
#
#   make demo [FILE=log] [LIMIT=100k | URL=http://...]
#                  ship a log through a local nginx, without and with splitting
#   make test      lints and all tests; its parts are lint, test-rust, test-c, test-go,
#                  test-packaging and e2e
#   make e2e       the tests inside a real Fluent Bit, skipped without FLUENT_BIT_BINARY;
#                  PYTEST_ARGS selects, as in PYTEST_ARGS='-m slow'
#   make bench [FILE=log]
#                  the library's benchmarks, and with FLUENT_BIT_BINARY those inside Fluent Bit
#   make go-example
#                  the example plugin in Go, as build/go/out_example.so
#   make package   a Debian package, a tarball, and a kit that builds into Fluent Bit without Rust,
#                  in build/package
#   make clean

VENV := build/venv
C_WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Werror
FUZZ_CRATES := $(wildcard fuzz/Cargo.toml */fuzz/Cargo.toml)
JOBS := $(shell nproc)

export PATH := $(PATH):$(HOME)/.cargo/bin
MAKEFLAGS += --no-print-directory

# The demo takes these as typed, and only from the command line: a URL that happens to be in the
# environment must not be sent a log.
argument = $(if $(filter command line,$(origin $1)),--$2='$(subst ','\'',$(value $1))')
unexport FILE LIMIT URL
MAKEOVERRIDES :=

# $(call cmake,FOLDER,OPTIONS) configures and builds. All folders share one cargo build.
cmake = cmake -S . -B build/$1 --log-level=WARNING -DCMAKE_BUILD_TYPE=RelWithDebInfo \
	-DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
	-DFLB_OUTPUT_SPLIT_CARGO_DIR="$(CURDIR)/build/cargo" $2 >/dev/null && \
	cmake --build build/$1 --parallel $(JOBS)

# Go links the static library that CMake leaves in build/cargo.
GO = cd go && CGO_CFLAGS="-O2 -I$(CURDIR)/include" \
	CGO_LDFLAGS="-L$(CURDIR)/build/cargo/lib" GOFLAGS=-buildvcs=false go

.PHONY: help demo test lint test-rust test-c test-go go-example test-packaging e2e bench package clean
.NOTPARALLEL:

help:
	@sed -n '/^#/!q; s/^# \{0,1\}//p' Makefile

demo: setup-demo
	@$(call cmake,demo,-DFLB_OUTPUT_SPLIT_EXAMPLES=ON)
	@python3 -B examples/demo.py build/demo/examples/ship_log \
		$(call argument,FILE,file) $(call argument,LIMIT,limit) $(call argument,URL,url)

test: lint test-rust test-c test-go test-packaging e2e

lint: setup-test $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo clippy --locked --lib --features c-allocator -- -D warnings
	set -e; for crate in $(FUZZ_CRATES); do \
		cargo fmt --manifest-path $$crate --check; \
		cargo clippy --manifest-path $$crate --target-dir target --all-targets -- -D warnings; \
	done
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --workspace --no-deps
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	MYPYPATH=examples:tests/packaging $(VENV)/bin/mypy --cache-dir build/mypy examples tests/packaging
	test -z "$$(gofmt -d go | tee /dev/stderr)"
	$(GO) vet ./...
	shellcheck .ci/run scripts/*.sh

test-rust: setup-test
	cargo test --locked --workspace

test-c: setup-test
	$(call cmake,test,-DFLB_OUTPUT_SPLIT_TESTS=ON -DFLB_OUTPUT_SPLIT_EXAMPLES=ON \
		-DCMAKE_C_FLAGS='$(C_WARNINGS)')
	cd build/test && ctest --output-on-failure --no-tests=error --parallel $(JOBS)

test-go: go-example
	$(GO) test -count=1 -v .

# Go does not notice that a library has changed.
go-example: setup-go
	$(call cmake,go) --target cargo-flb-output-split-static
	rm -f build/go/out_example.so
	$(GO) build -buildmode=c-shared -o ../build/go/out_example.so ./example

test-packaging: setup-test $(VENV)/ready
	$(VENV)/bin/pytest -o pythonpath='examples tests/packaging' tests/packaging

# The tests have no network but loopback, so cargo gets its crates first.
e2e: setup-e2e $(VENV)/ready $(if $(FLUENT_BIT_STOCK_BINARY),go-example)
	$(if $(FLUENT_BIT_BINARY),cargo build --locked --package flb-dead-letters)
	$(VENV)/bin/pytest $(if $(FLUENT_BIT_BINARY),-n 4) $(PYTEST_ARGS)

bench: setup-bench $(if $(FLUENT_BIT_BINARY),$(VENV)/ready)
	cargo bench --locked --bench compare
ifdef FLUENT_BIT_BINARY
	$(VENV)/bin/python benches/fluent_bit.py $(call argument,FILE,log)
	$(VENV)/bin/python benches/distance.py $(call argument,FILE,log)
	$(VENV)/bin/python benches/pubsub.py $(call argument,FILE,log)
	$(if $(FLUENT_BIT_STOCK_BINARY),$(VENV)/bin/python benches/signals.py)
else
	@echo "Set FLUENT_BIT_BINARY to run the benchmarks inside Fluent Bit too."
endif

package: setup-package
	$(call cmake,package) --target all kit
	cd build/package && cpack

clean:
	rm -rf build target

setup-%:
	@scripts/setup.sh $*

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
