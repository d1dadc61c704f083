# Each tests/test_NAME.c is a cmocka program that can reach every internal function.

TESTS := $(patsubst tests/test_%.c,%,$(sort $(wildcard tests/test_*.c)))
TEST_FLAGS := -DSOURCE_DIR='"$(CURDIR)"' -DBUILD_DIR='"$(abspath $(O))"' -DCLANG_COMMAND='"$(CLANG)"'
TEST_LIBS := $(COMMAND_LIBS) -lseccomp -lcmocka

# A cross build's tests run under an emulator; see tests/support/emulator.h.
EMULATOR ?= $(addprefix qemu-,$(firstword $(subst -, ,$(notdir $(CROSS_COMPILE)))))
export KELP_TEST_EMULATOR := $(EMULATOR)
# qemu keeps memory for every page that was ever mapped, so it is made to reuse addresses.
export QEMU_RESERVED_VA := 32G
export KELP_TEST_BUILD := $(abspath $(O))
TEST_LIBS += $(addprefix -Xlinker --wrap=kelp_,open open_expr open_file open_classic report)

.PHONY: test test-inputs compile-tests $(TESTS:%=test-%)

$(O)/tests/%.o: local-flags = $(TEST_FLAGS)

$(O)/tests/internal.a: $(call objects,tests/support) $(O)/bench/support/traffic.o \
		$(O)/bench/support/network.o $(LIBRARY_OBJS) $(filter-out %/main.o,$(COMMAND_OBJS)) $(O)/.objects
	$(call step,AR) $(archive)

$(TESTS:%=$(O)/tests/test_%): %: %.o $(O)/tests/internal.a
	$(call step,LD) $(link) $(SANITIZE) $(local-ldflags) $(TEST_LIBS)

compile-tests: $(TESTS:%=$(O)/tests/test_%)

# A failure stops no other program: the count at the end is what fails.
test: after-failure := || true
test: $(TESTS:%=test-%)
	$(Q)scripts/count-tests $(TESTS:%=$(O)/tests/test_%.count)

test-inputs: all examples $(call bpf-objects,tests/progs)

$(TESTS:%=test-%): test-%: $(O)/tests/test_% test-inputs
	$(Q)scripts/run-test $< $(after-failure)

# The sandbox's tests run a worker that misbehaves on demand.
$(O)/tests/worker/rogue: $(WORKER_O)/tests/worker/rogue.o $(WORKER_INPUTS)
	$(call step,LD) $(call link-worker,-s -Xlinker --wrap=worker_serve)

$(filter $(O)/tests/test_sandbox_%,$(TESTS:%=$(O)/tests/test_%)): $(O)/tests/worker/rogue

$(O)/tests/test_expr: local-ldflags = -Wl,--wrap=pcap_nametoproto

$(O)/tests/test_api_allocation: local-ldflags = \
	$(addprefix -Xlinker --wrap=,malloc calloc realloc reallocarray strndup fopencookie mmap)

# Release 0.1's examples see only its own headers, and its hosts run with today's library.
RELEASED := tests/released/examples
RELEASED_HOSTS := $(call hosts,$(RELEASED))

$(O)/$(RELEASED)/%.bpf.o: BPF_FLAGS := $(patsubst -Iinclude,-Itests/released/include,$(BPF_FLAGS))

$(RELEASED_HOSTS): $(O)/%: %.c $(O)/libkelp.so
	$(call step,CC) $(CC) -Itests/released/include $(CPPFLAGS) $(KELP_LDFLAGS) $(SANITIZE) -o $@ $< \
		-L$(O) -lkelp -lpcap -pthread -Wl,-rpath,$(abspath $(O))

test-released: $(RELEASED_HOSTS) $(call bpf-objects,$(RELEASED))

# Ordinary C must verify at other settings too. `make CLANG=clang-19` tries another compiler.
ORDINARY_SOURCES := tests/progs/ordinary.bpf.c $(wildcard examples/*.bpf.c)

define ordinary-build
$(O)/tests/ordinary/$(notdir $(1:.bpf.c=))-$(2).bpf.o: $(1)
	$$(call step,BPF) $$(CLANG) $$(BPF_FLAGS) -$(subst -, -mcpu=,$(2)) -MMD -MP -c -o $$@ $$<
test-verifier_programs: $(O)/tests/ordinary/$(notdir $(1:.bpf.c=))-$(2).bpf.o
endef

$(foreach source,$(ORDINARY_SOURCES),$(foreach setting,O1-v1 O1-v3 Os-v2 O2-v1 O2-v3, \
	$(eval $(call ordinary-build,$(source),$(setting)))))
