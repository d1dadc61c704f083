# kelp's build. `make help` lists the targets and variables.

MAKEFLAGS += -rR
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean distclean help FORCE
all:

VERSION := $(shell sed -n 's/.*define KELP_VERSION "\(.*\)"/\1/p' include/kelp.h)
SONAME := libkelp.so.$(firstword $(subst ., ,$(VERSION)))

ifneq ($(origin O),command line)
O := build
endif
override O := $(patsubst %/,%,$(O))

ifneq ($(filter default undefined,$(origin CC)),)
CC := $(CROSS_COMPILE)gcc
endif
HOSTCC ?= cc
AR := $(CROSS_COMPILE)ar
OBJCOPY := $(CROSS_COMPILE)objcopy
CLANG ?= $(or $(shell command -v clang || ls -v /usr/bin/clang-[0-9]* 2>/dev/null | tail -n 1),clang)
CFLAGS ?= -O2 -g

# $(call step,TAG) begins a recipe: it prints one short line, all with V=1, or none with -s.
ifeq ($(V),1)
Q :=
step = mkdir -p $(@D);
else ifneq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
Q := @
step = @mkdir -p $(@D);
else
Q := @
step = @mkdir -p $(@D); printf '  %-7s %s\n' $(1) $@;
endif

# $(call record,TEXT) rewrites the target only if TEXT changed, so that dependents rebuild then.
record = @mkdir -p $(@D); text='$(subst ','\'',$(1))'; \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@

include scripts/config.mk

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(CONFIG_WERROR),-Werror)
# The worker's policy forbids what these need, so they are kept apart from the other flags.
INSTRUMENTS := -fsanitize% --coverage -fprofile-arcs -ftest-coverage -fprofile-generate% -pg
SANITIZE := $(strip $(if $(CONFIG_SANITIZERS),-fsanitize=address -fsanitize=undefined \
	-fno-sanitize-recover=all -fno-omit-frame-pointer) $(filter $(INSTRUMENTS),$(CFLAGS)))
PLAIN_CFLAGS = $(filter-out $(INSTRUMENTS),$(CFLAGS))
KELP_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -I. -Iinclude -include $(AUTOCONF_H) $(CPPFLAGS)
# The last two overrule the user: each object goes into a shared library too, and the names in
# libkelp.a can be made local only in machine code.
KELP_CFLAGS = $(WARNINGS) -fno-semantic-interposition -fstack-protector-strong \
	-ffunction-sections -fdata-sections -fno-math-errno $(PLAIN_CFLAGS) -fPIC -fno-lto
OWN_LDFLAGS := -Wl,--as-needed,--gc-sections,-z,relro,-z,now,-z,noexecstack
KELP_LDFLAGS = $(OWN_LDFLAGS) $(PLAIN_CFLAGS) $(LDFLAGS) -fno-lto

# The user's flags are meant for dynamic programs. The worker takes those that say where files
# are, and the linker that can make a static PIE from its script.
PLACES := -L% -Wl,-L% -B% --sysroot=% --target=% --gcc-%
attach-folders = $(subst -L ,-L,$(subst -B ,-B,$(subst --sysroot ,--sysroot=,$(strip $(1)))))
WORKER_LDFLAGS = $(OWN_LDFLAGS) $(filter $(PLACES),$(call attach-folders,$(CFLAGS) $(LDFLAGS))) \
	-static-pie -fuse-ld=bfd -fno-lto -T sandbox/link/worker.ld

# Newer libelf archives need libzstd as well as zlib.
STATIC_LIBS := -l:libelf.a $(O)/libkelp-elf.a -l:libjansson.a -lz -lzstd -lm -pthread
LIBRARY_LIBS := -lpcap -lelf -ljansson -lm -pthread
COMMAND_LIBS := $(LIBRARY_LIBS) -lcapstone -larchive -lz -lzstd

# $(call trees,FOLDERS) is those with their subfolders.
trees = $(1) $(patsubst %/,%,$(wildcard $(addsuffix /*/,$(1))))

engine-y := $(filter-out jit/x86_64 jit/arm64,$(call trees,base bytecode verifier runtime jit engine)) sandbox
engine-$(CONFIG_JIT_X86_64) += jit/x86_64
engine-$(CONFIG_JIT_ARM64) += jit/arm64

sources = $(filter-out %.bpf.c,$(sort $(wildcard $(addsuffix /*.c,$(1)))))
objects = $(patsubst %.c,$(O)/%.o,$(call sources,$(1)))

ENGINE_OBJS := $(call objects,$(engine-y))
LIBRARY_OBJS := $(ENGINE_OBJS) $(call objects,sandbox/host $(call trees,expr api shapes loader)) $(O)/sandbox/host/image.o
LOADER_OBJS := $(call objects,cli/libraries)
COMMAND_OBJS := $(filter-out $(LOADER_OBJS),$(call objects,$(call trees,server cli)))

all: $(O)/kelp $(O)/libkelp.so $(O)/libkelp.a

$(O)/.flags: FORCE
	$(call record,$(CC) $(KELP_CPPFLAGS) $(KELP_CFLAGS) $(KELP_LDFLAGS) $(filter $(INSTRUMENTS),$(CFLAGS)))

$(O)/.objects: FORCE
	$(call record,$(LIBRARY_OBJS) $(COMMAND_OBJS))

compile = $(CC) $(KELP_CPPFLAGS) $(local-flags) $(KELP_CFLAGS) -MMD -MP -c -o $@ $<
link = $(CC) $(KELP_LDFLAGS) -o $@ $(filter %.o %.a,$^)
link-worker = $(CC) $(WORKER_LDFLAGS) $(1) -o $@ $(filter %.o %.a,$^) $(STATIC_LIBS) && \
	$(O)/sandbox/link/drop_rpath $@
compile-tool = $(HOSTCC) $(KELP_CPPFLAGS) $(WARNINGS) -MMD -MP -o $@ $<
archive = rm -f $@; $(AR) qcsD $@ $(filter %.o,$^)

$(O)/%.o: %.c $(O)/.flags
	$(call step,CC) $(compile) $(SANITIZE)

# In an instrumented build, the worker gets objects of its own, or those of the build that this names.
WORKER_O := $(O)$(if $(SANITIZE),/plain)

$(O)/plain/%.o: %.c $(O)/.flags
	$(call step,CC) $(compile)

$(O)/sandbox/engine.a: $(ENGINE_OBJS:$(O)/%=$(WORKER_O)/%) $(O)/.objects
	$(call step,AR) $(archive)

# libseccomp makes the worker's filters here, on the machine that make runs on.
$(O)/sandbox/policy/rules: sandbox/policy/rules.c $(O)/.flags
	$(call step,HOSTCC) $(compile-tool) -lseccomp

$(O)/sandbox/policy/filters.c: $(O)/sandbox/policy/rules
	$(call step,GEN) $< $$($(CC) -dumpmachine | cut -d - -f 1) >$@

$(O)/sandbox/policy/filters.o: $(O)/sandbox/policy/filters.c
	$(call step,CC) $(compile)

$(O)/sandbox/link/drop_rpath: sandbox/link/drop_rpath.c $(O)/.flags
	$(call step,HOSTCC) $(compile-tool)

$(O)/libkelp-elf.a: $(WORKER_O)/sandbox/link/libelf_gaps.o
	$(call step,AR) $(archive)

WORKER_INPUTS := $(patsubst %.c,$(WORKER_O)/%.o,$(call sources,sandbox/worker)) \
	$(O)/sandbox/policy/filters.o $(O)/sandbox/engine.a $(O)/libkelp-elf.a \
	sandbox/link/worker.ld $(O)/sandbox/link/drop_rpath

$(O)/sandbox/kelp-worker: $(WORKER_INPUTS)
	$(call step,LD) $(link-worker)

$(O)/sandbox/kelp-worker.stripped: $(O)/sandbox/kelp-worker
	$(call step,STRIP) $(OBJCOPY) --strip-all $< $@

$(O)/sandbox/host/image.o: sandbox/host/image.S $(O)/sandbox/kelp-worker.stripped
	$(call step,AS) $(compile) -DWORKER_IMAGE='"$(word 2,$^)"'

$(O)/$(SONAME): $(LIBRARY_OBJS) scripts/libkelp.map $(O)/.objects
	$(call step,LD) $(link) $(SANITIZE) -shared \
		-Wl,-soname,$(SONAME),--version-script,scripts/libkelp.map $(LIBRARY_LIBS)

$(O)/libkelp.so: $(O)/$(SONAME)
	$(call step,LN) ln -sf $(SONAME) $@

# One object in which only kelp_* is global, so that no internal name clashes with a host's.
$(O)/libkelp.o: $(LIBRARY_OBJS) $(O)/.objects
	$(call step,LD) $(CC) -r -nostdlib -fno-lto -o $@ $(LIBRARY_OBJS) && \
		$(OBJCOPY) --wildcard --keep-global-symbol='kelp_*' $@

$(O)/libkelp.a: $(O)/libkelp.o
	$(call step,AR) $(archive)

# To start quickly, the command loads these only if it needs them, and holds the worker's two.
LOADED_LIBS := pcap archive z capstone
probe = $(O)/.probe-$(@F)
# The linker is asked, since only it knows which file a name means under these flags.
soname = $(shell $(CC) $(KELP_LDFLAGS) -shared -nostdlib -Wl,--no-as-needed -l$(1) -o $(probe) && \
	readelf -d $(probe) | grep -o 'lib$(1)\.so[.0-9]*'; rm -f $(probe))

$(O)/cli/libraries/%.o $(O)/lint/cli/libraries/%.tidy: local-flags = \
	$(foreach name,$(LOADED_LIBS),-DSONAME_$(name)='"$(call soname,$(name))"')

# The bpf(2) server and the printing of maps use names that libkelp.a hides.
COMMAND_INPUTS := $(COMMAND_OBJS) $(LIBRARY_OBJS) $(O)/.objects

$(O)/kelp: $(LOADER_OBJS) $(COMMAND_INPUTS) $(O)/libkelp-elf.a
	$(call step,LD) $(link) $(SANITIZE) $(STATIC_LIBS) -ldl

# Debian keeps <asm/types.h> in a folder that clang does not search for the BPF target.
BPF_FLAGS = -target bpf -O2 -g -Wall -Iinclude -idirafter /usr/include/$(shell uname -m)-linux-gnu
bpf-objects = $(patsubst %.c,$(O)/%.o,$(wildcard $(1)/*.bpf.c))

$(O)/%.bpf.o: %.bpf.c
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

$(O)/cli/search/program.o: $(O)/cli/search/search.bpf.o
$(O)/cli/search/program.o $(O)/lint/cli/search/program.tidy: local-flags = \
	-DSEARCH_OBJECT='"$(O)/cli/search/search.bpf.o"'

# afl-fuzz loads this, so it is not instrumented. The command holds a copy.
$(O)/cli/mutator/plugin.so: $(patsubst %.c,$(WORKER_O)/%.o,$(call sources,cli/mutator))
	$(call step,LD) $(link) -shared -s -Wl,-Bsymbolic

$(O)/cli/fuzz/afl.o: $(O)/cli/mutator/plugin.so
$(O)/cli/fuzz/afl.o $(O)/lint/cli/fuzz/afl.tidy: local-flags = \
	-DMUTATOR_PLUGIN='"$(O)/cli/mutator/plugin.so"'

hosts = $(patsubst %.c,$(O)/%,$(filter-out %.bpf.c,$(wildcard $(1)/*.c)))
EXAMPLE_HOSTS := $(call hosts,examples)

.PHONY: examples
examples: $(call bpf-objects,examples) $(EXAMPLE_HOSTS)

$(EXAMPLE_HOSTS): %: %.o $(O)/libkelp.so
	$(call step,LD) $(link) $(SANITIZE) -L$(O) -lkelp -lpcap -pthread -Wl,-rpath,'$$ORIGIN/..'

include examples/dpdk/dpdk.mk tests/tests.mk bench/bench.mk fuzz/fuzz.mk proofs/proofs.mk \
	scripts/lint.mk scripts/install.mk

# `make jit/ir/ir.o` builds one object.
$(patsubst %.c,%.o,$(C_SOURCES)): %.o: $(O)/%.o ;

# O= may name any folder, so only what the build puts there is removed.
OUTPUTS := kelp kelp.pc sample.pcap libkelp.* libkelp-elf.a deb kelp_*.deb .flags .objects plain lint man kelp-*.tar.gz \
	$(filter-out include,$(SOURCE_DIRS))

clean:
	$(Q)rm -rf $(addprefix $(O)/,$(OUTPUTS))

distclean: clean
	$(Q)rm -rf $(O)/.config $(O)/.config.old $(O)/include/config $(O)/include/generated
	$(Q)rmdir --ignore-fail-on-non-empty $(O)/include $(O) 2>/dev/null || true

help:
	@cat scripts/help.txt

-include $(wildcard $(O)/*/*.d $(O)/*/*/*.d $(O)/*/*/*/*.d)
