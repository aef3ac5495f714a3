# CMake does the building; this file gives the short commands.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
TESTS ?= -LE guest
PROGRAMS ?= all test-programs
MAKEFLAGS += --no-print-directory

.PHONY: all configure demo test-programs test test-guests bench install deb portable lint format clean

all: configure
	@cmake --build $(BUILD) -j$(JOBS)

configure:
	@test -f $(BUILD)/Makefile -o -f $(BUILD)/build.ninja || scripts/need-packages --check build
	@test -f $(BUILD)/Makefile -o -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) $(CMAKE_FLAGS)

demo:
	@scripts/need-packages build demo
	@$(MAKE) all
	@scripts/demo $(BUILD)

test-programs:
	@scripts/need-packages build demo portable test
	@$(MAKE) configure
	@cmake --build $(BUILD) -j$(JOBS) --target $(PROGRAMS)

test: test-programs
	@scripts/run-tests $(BUILD) -j$(JOBS) $(TESTS)

test-guests:
	@$(MAKE) test TESTS="-L guest"

bench:
	@scripts/need-packages build demo test servers bench
	@$(MAKE) all
	@cmake --build $(BUILD) -j$(JOBS) --target bench-programs
	@STALLMAP_BUILD=$(abspath $(BUILD)) python3 bench/run.py $(BENCH)

install: all
	@cmake --install $(BUILD) --prefix $(PREFIX)
	@test -n "$(DESTDIR)" -o "$$(id -u)" != 0 || ldconfig

deb:
	@scripts/need-packages build deb
	@$(MAKE) all
	@cd $(BUILD) && cpack

portable:
	@scripts/need-packages build portable
	@$(MAKE) configure
	@cmake --build $(BUILD) -j$(JOBS) --target portable-command

lint: configure
	@scripts/lint $(BUILD) $(FILES)

format:
	@git ls-files -co --exclude-standard '*.[ch]' '*.cc' | xargs clang-format -i

clean:
	rm -rf $(BUILD)
