# Each tests/FOLDER/test_NAME.c is a cmocka program that can reach every internal function.
# `make test-FOLDER/NAME` runs it, and `make test-FOLDER` all of its folder.

TESTS := $(subst /test_,/,$(patsubst tests/%.c,%,$(sort $(wildcard tests/*/test_*.c))))
TEST_FOLDERS := $(sort $(patsubst %/,%,$(dir $(TESTS))))
test-programs = $(addprefix $(O)/tests/,$(subst /,/test_,$(1)))
TEST_PROGRAMS := $(call test-programs,$(TESTS))
TEST_FLAGS := -DSOURCE_DIR='"$(CURDIR)"' -DBUILD_DIR='"$(abspath $(O))"' -DCLANG_COMMAND='"$(CLANG)"'
TEST_LIBS := $(COMMAND_LIBS) -lseccomp -lcmocka

# A cross build's tests run under an emulator; see tests/support/emulator.h.
EMULATOR ?= $(addprefix qemu-,$(firstword $(subst -, ,$(notdir $(CROSS_COMPILE)))))
export KELP_TEST_EMULATOR := $(EMULATOR)
# qemu keeps memory for every page that was ever mapped, so it is made to reuse addresses.
export QEMU_RESERVED_VA := 32G
export KELP_TEST_BUILD := $(abspath $(O))
TEST_LIBS += $(addprefix -Xlinker --wrap=kelp_,open open_expr open_file open_classic report)

.PHONY: test test-inputs compile-tests $(TESTS:%=test-%) $(TEST_FOLDERS:%=test-%)

$(O)/tests/%.o: local-flags = $(TEST_FLAGS)

$(O)/tests/internal.a: $(call objects,tests/support) $(LIBRARY_OBJS) \
		$(filter-out %/main.o,$(COMMAND_OBJS)) $(O)/.objects
	$(call step,AR) $(archive)

$(TEST_PROGRAMS): %: %.o $(O)/tests/internal.a
	$(call step,LD) $(link) $(SANITIZE) $(local-ldflags) $(TEST_LIBS)

compile-tests: $(TEST_PROGRAMS)

# A failure stops no other program: the count at the end is what fails.
test: after-failure := || true
test: $(TESTS:%=test-%)
	$(Q)scripts/count-tests $(TEST_PROGRAMS:=.count)

TEST_PROGS := $(foreach folder,$(call trees,tests/progs),$(call bpf-objects,$(folder)))

test-inputs: all examples $(TEST_PROGS)

$(foreach test,$(TESTS),$(eval test-$(test): $(call test-programs,$(test))))
$(foreach folder,$(TEST_FOLDERS),$(eval test-$(folder): $(filter test-$(folder)/%,$(TESTS:%=test-%))))

$(TESTS:%=test-%): test-%: test-inputs
	$(Q)scripts/run-test $(call test-programs,$*) $(after-failure)

# The sandbox's tests run a worker that misbehaves on demand.
$(O)/tests/sandbox/rogue: $(WORKER_O)/tests/sandbox/rogue.o $(WORKER_INPUTS)
	$(call step,LD) $(call link-worker,-s -Xlinker --wrap=worker_serve)

$(filter $(O)/tests/sandbox/%,$(TEST_PROGRAMS)): $(O)/tests/sandbox/rogue

$(O)/tests/expr/test_expressions: local-ldflags = -Wl,--wrap=getprotobyname_r

$(O)/tests/api/test_tiers: local-ldflags = -Wl,--wrap=jit_compile

$(O)/tests/api/test_allocation: local-ldflags = \
	$(addprefix -Xlinker --wrap=,malloc calloc realloc reallocarray strndup fopencookie mmap)

# Release 0.1's examples see only its own headers, and its hosts run with today's library.
RELEASED := tests/released/examples
RELEASED_HOSTS := $(call hosts,$(RELEASED))

$(O)/$(RELEASED)/%.bpf.o: BPF_FLAGS := $(patsubst -Iinclude,-Itests/released/include,$(BPF_FLAGS))

$(RELEASED_HOSTS): $(O)/%: %.c $(O)/libkelp.so
	$(call step,CC) $(CC) -Itests/released/include $(CPPFLAGS) $(KELP_LDFLAGS) $(SANITIZE) -o $@ $< \
		-L$(O) -lkelp -lpcap -pthread -Wl,-rpath,$(abspath $(O))

test-api/released: $(RELEASED_HOSTS) $(call bpf-objects,$(RELEASED))

# Each tests/planted/EXAMPLE-FAULT.sed plants a fault in a copy of that example, for `kelp fuzz`.
PLANTED := $(patsubst %.sed,$(O)/%.bpf.o,$(wildcard tests/planted/*.sed))
planted-source = $(firstword $(subst -, ,$*)).bpf.c

$(PLANTED): $(O)/tests/planted/%.bpf.o: tests/planted/%.sed $(wildcard examples/*.bpf.c) examples/packet.h
	$(call step,PLANT) mkdir -p $(@D)/$* && cp examples/$(planted-source) examples/packet.h $(@D)/$* && \
		sed -i -f $< $(@D)/$*/* && if cmp -s examples/packet.h $(@D)/$*/packet.h && \
		cmp -s examples/$(planted-source) $(@D)/$*/$(planted-source); then \
		echo '$< changes nothing' >&2; false; fi && \
		$(CLANG) $(BPF_FLAGS) -c -o $@ $(@D)/$*/$(planted-source)

test-cli/fuzz: $(PLANTED)

# Ordinary C must verify at other settings too. `make CLANG=clang-19` tries another compiler.
ORDINARY_SOURCES := tests/progs/ordinary.bpf.c $(wildcard examples/*.bpf.c)

define ordinary-build
$(O)/tests/ordinary/$(notdir $(1:.bpf.c=))-$(2).bpf.o: $(1)
	$$(call step,BPF) $$(CLANG) $$(BPF_FLAGS) -$(subst -, -mcpu=,$(2)) -MMD -MP -c -o $$@ $$<
test-verifier/programs: $(O)/tests/ordinary/$(notdir $(1:.bpf.c=))-$(2).bpf.o
endef

$(foreach source,$(ORDINARY_SOURCES),$(foreach setting,O1-v1 O1-v3 Os-v2 O2-v1 O2-v3, \
	$(eval $(call ordinary-build,$(source),$(setting)))))

$(O)/tests/progs/liberties/no_btf.bpf.o: BPF_FLAGS += -g0
$(O)/tests/progs/liberties/functions.bpf.o: BPF_FLAGS += -fno-builtin
# kelp exec's clients are built by their test, since libbpf is for that alone.
SKELETON := $(O)/tests/exec/served.skel.h

$(SKELETON): $(O)/tests/progs/served.bpf.o
	$(call step,GEN) { echo '/* NOLINTBEGIN */' && \
		PATH=$$PATH:/usr/sbin bpftool gen skeleton $< name served && echo '/* NOLINTEND */'; } >$@

$(O)/lint/tests/exec/clients/skeleton.tidy: $(SKELETON)
$(O)/lint/tests/exec/clients/skeleton.tidy: local-flags = -isystem $(dir $(SKELETON))
