# Each bench/NAME.c is a program that prints one table.

BENCHMARKS := $(patsubst bench/%.c,%,$(call sources,bench))

.PHONY: bench compile-benchmarks bench-arm64 count-instructions sample $(BENCHMARKS:%=bench-%)

$(O)/bench/%.o: local-flags = $(TEST_FLAGS)

# DPDK's JIT and its classifier are one more column each if it is installed.
DPDK_FLAGS = $(shell [ -z '$(CROSS_COMPILE)' ] && pkg-config --cflags libdpdk 2>/dev/null)
$(O)/bench/support/dpdk%o $(O)/lint/bench/support/dpdk%tidy: local-flags = \
	$(if $(DPDK_FLAGS),-DHAVE_DPDK $(patsubst -I%,-isystem %,$(DPDK_FLAGS)) -march=native)
$(O)/bench/support/dpdk%o: private KELP_CFLAGS += -O3
$(O)/bench/expressions: local-ldflags = $(if $(DPDK_FLAGS),-lrte_bpf -lrte_eal)
$(O)/bench/rules: local-ldflags = $(if $(DPDK_FLAGS),-lrte_acl -lrte_bpf -lrte_eal)
$(O)/bench/dpdk: local-ldflags = \
	$(if $(DPDK_FLAGS),-lrte_acl -lrte_bpf -lrte_fib -lrte_hash -lrte_lpm -lrte_eal)

# So is Hyperscan.
HYPERSCAN_LIBS = $(shell [ -z '$(CROSS_COMPILE)' ] && pkg-config --libs libhs 2>/dev/null)
$(O)/bench/support/hyperscan.o $(O)/lint/bench/support/hyperscan.tidy: local-flags = \
	$(if $(HYPERSCAN_LIBS),-DHAVE_HYPERSCAN)
$(O)/bench/strings $(O)/bench/search: local-ldflags = $(HYPERSCAN_LIBS)

# bench/progs/ is compiled for BPF, and twice for the build's own machine.
BENCH_PROGS := $(call bpf-objects,bench/progs)
NATIVE_PROGS := $(BENCH_PROGS:.bpf.o=.native.o) $(BENCH_PROGS:.bpf.o=.scalar.o)
compile-native = $(CLANG) --target=$(shell $(CC) -dumpmachine) -O2 -fPIC -Wall -Iinclude -MMD -MP \
	-c -o $@ $<

$(O)/bench/progs/%.native.o: bench/progs/%.bpf.c
	$(call step,NATIVE) $(compile-native) $(if $(CROSS_COMPILE),,-march=native)

$(O)/bench/progs/%.scalar.o: bench/progs/%.bpf.c
	$(call step,NATIVE) $(compile-native) -fno-vectorize -fno-slp-vectorize \
		-D$*_batch=$*_scalar_batch -D$*_packet=$*_scalar_packet

$(O)/bench/support.a: $(call objects,bench/support) $(O)/tests/support/traffic.o \
		$(O)/tests/support/network.o $(NATIVE_PROGS) | $(BENCH_PROGS)
	$(call step,AR) $(archive)

$(BENCHMARKS:%=$(O)/bench/%) $(O)/bench/tools/count_instructions: %: %.o $(O)/bench/support.a $(O)/libkelp.a
	$(call step,LD) $(link) $(SANITIZE) $(local-ldflags) $(LIBRARY_LIBS) -lm

RULE_LISTS := $(foreach rules,32 256 2048,$(O)/bench/rule_lists/rules-$(rules).bpf.o)

$(RULE_LISTS): $(O)/bench/rule_lists/rules-%.bpf.o: bench/rule_lists/rule_list.bpf.c
	$(call step,BPF) $(CLANG) $(BPF_FLAGS) -DRULES=$* -MMD -MP -c -o $@ $<

$(O)/bench/verify $(O)/bench/kernel $(O)/bench/exec: $(O)/tests/support/kernel.o \
	$(O)/tests/support/kfuncs.o $(ENGINE_OBJS)
compile-benchmarks bench-kernel bench-scale bench-sharing: $(call bpf-objects,bench/map_progs)
bench bench-verify: $(RULE_LISTS)

$(O)/bench/dpdk: | $(call bpf-objects,bench/dpdk_jobs)
$(O)/bench/feedback: | $(call bpf-objects,bench/dpdk_jobs) $(call bpf-objects,bench/map_progs) examples
$(O)/bench/saved: $(O)/tests/support/frames.o | $(call bpf-objects,bench/flow_work) \
	$(call bpf-objects,bench/map_progs)
$(O)/bench/fuzz: | $(PLANTED) examples
$(O)/bench/flows: | $(call bpf-objects,bench/flow_work)
$(O)/bench/strings: | $(call bpf-objects,bench/string_work)
$(O)/bench/heap: | $(call bpf-objects,bench/heap_work)
$(O)/bench/spread: | $(call bpf-objects,bench/spread_work) examples

$(O)/bench/tools/make_capture: %: %.o $(O)/tests/support/traffic.o
	$(call step,LD) $(link) $(SANITIZE)

sample: $(O)/sample.pcap

$(O)/sample.pcap: $(O)/bench/tools/make_capture
	$(call step,GEN) $< mixed 100000 >$@

compile-benchmarks bench-captures bench-exec bench-kernel bench-scale bench-verify: examples
compile-benchmarks: $(BENCHMARKS:%=$(O)/bench/%) $(O)/kelp

# One after another even under -j, since each needs the machine to itself.
bench: export BENCH_TARGETS = $(abspath $(O))/bench/targets.txt
bench: compile-benchmarks
	$(Q)set -e; rm -f "$$BENCH_TARGETS"; $(foreach name,$(BENCHMARKS),$(O)/bench/$(name); echo;)
	$(Q)printf '| %-42s | %-12s | %-15s | %8s | %s |\n' Work Against Target Measured Met
	$(Q)echo '|---|---|--:|--:|---|'; sort -n "$$BENCH_TARGETS" | cut -f 2

$(BENCHMARKS:%=bench-%): bench-%: $(O)/bench/% $(O)/kelp
	$(Q)$< $(ARGS)

# The emulator loads this, so it is built for the machine that make runs on.
$(O)/bench/tools/counter_plugin.so: bench/tools/counter_plugin.c bench/tools/counter_plugin.h
	$(call step,HOSTCC) gcc $(KELP_CPPFLAGS) $(WARNINGS) -O2 -fPIC -shared -o $@ $<

count-instructions: $(O)/bench/tools/count_instructions $(O)/bench/tools/counter_plugin.so
	$(Q)$(or $(EMULATOR),qemu-$(shell uname -m)) -plugin $(word 2,$^) $<

bench-arm64:
	$(Q)$(MAKE) --no-print-directory O=build-arm64 CROSS_COMPILE=aarch64-linux-gnu- count-instructions
