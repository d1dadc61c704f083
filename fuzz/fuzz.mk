# Fuzzing with AFL++, and the tests that share its targets. See docs/fuzzing.md.

FINDINGS ?= $(O)/findings
FUZZ_OBJS := $(call objects,fuzz fuzz/generator fuzz/oracles fuzz/targets)
FUZZ_TESTS := $(O)/tests/expr/test_lookups $(O)/tests/expr/test_socket_filter \
	$(O)/tests/fuzz/test_matcher \
	$(O)/tests/fuzz/test_generated $(O)/tests/fuzz/test_inputs $(O)/tests/expr/test_verdicts

# The fuzzers' builds borrow two things from the ordinary one: the worker, whose policy forbids
# what instrumented code needs, and the compiled test programs.
ORDINARY ?= $(O)

.PHONY: fuzz compile-fuzzers fuzz-replay fuzz-coverage fuzz-faults

$(O)/fuzz/targets/map_json.o $(O)/lint/fuzz/targets/map_json.tidy: local-flags = \
	-DFUZZ_PROGS='"$(abspath $(ORDINARY))/tests/progs/"'

$(foreach name,streams saved,$(O)/fuzz/targets/$(name).o $(O)/lint/fuzz/targets/$(name).tidy): local-flags = \
	-DFUZZ_BUILD='"$(abspath $(ORDINARY))"'

# It only compares numbers, and under the sanitizers that took a quarter of the fuzzers' time.
$(O)/fuzz/oracles/claims.o: SANITIZE :=

# The archive has to come again, after the objects that need it.
$(FUZZ_TESTS): $(FUZZ_OBJS)
$(FUZZ_TESTS): local-ldflags = $(O)/tests/internal.a

$(O)/tests/cli/test_filter_corpus: $(O)/fuzz/oracles/three_valued.o $(O)/fuzz/finding.o

$(O)/fuzz/kelp-fuzz: $(O)/fuzz/driver/main.o $(FUZZ_OBJS) $(ORDINARY)/sandbox/host/image.o \
		$(addprefix $(O)/tests/support/,string_model.o frames.o conversations.o stateful.o) \
		$(filter-out %/main.o %/host/image.o,$(LIBRARY_OBJS) $(COMMAND_OBJS))
	$(call step,LD) $(link) $(SANITIZE) $(COMMAND_LIBS) -lseccomp

$(O)/fuzz/mutator.so: $(addprefix $(O)/,fuzz/driver/mutator.o fuzz/choices.o bytecode/insn.o)
	$(call step,LD) $(link) -shared

compile-tests: $(O)/fuzz/kelp-fuzz $(O)/fuzz/mutator.so

# Each build is a make of its own, in a folder under $(O)/fuzz.
AFL_BUILD := AFL_QUIET=1 AFL_LLVM_DENYLIST=$(CURDIR)/fuzz/uninstrumented.txt CC=afl-clang-fast
fuzz-build-fast := $(AFL_BUILD) CFLAGS='-O2 -g1'
fuzz-build-sanitized := $(AFL_BUILD) CFLAGS='-O1 -g1' CONFIG_SANITIZERS=y
fuzz-build-cmplog := $(AFL_BUILD) CFLAGS=-O1 AFL_LLVM_CMPLOG=1
fuzz-build-coverage := CC=$(CLANG) CFLAGS='-O1 -fprofile-instr-generate -fcoverage-mapping'

FUZZ_INPUTS := $(O)/kelp $(O)/fuzz/mutator.so $(O)/fuzz/kelp-fuzz \
	$(TEST_PROGS) $(call bpf-objects,examples)

fuzz-build-%: $(FUZZ_INPUTS) FORCE
	$(Q)mkdir -p $(O)/fuzz/$* && cp -n fuzz/kconfig $(O)/fuzz/$*/.config
	$(Q)$(MAKE) --no-print-directory O=$(O)/fuzz/$* ORDINARY=$(O) $($@) $(O)/fuzz/$*/fuzz/kelp-fuzz

compile-fuzzers: fuzz-build-fast fuzz-build-sanitized fuzz-build-cmplog

fuzz: compile-fuzzers
	$(Q)fuzz/scripts/campaign $(O) $(FINDINGS) $(DURATION)

fuzz-replay: fuzz-build-sanitized
	$(Q)fuzz/scripts/replay $(O) '$(INPUT)'

fuzz-coverage: fuzz-build-coverage
	$(Q)fuzz/scripts/coverage $(O) $(FINDINGS)

fuzz-faults:
	+$(Q)fuzz/scripts/plant $(O)/fuzz/planted $(FAULTS)
