# Each bench/NAME.c is a program that prints one table.

BENCHMARKS := $(patsubst bench/%.c,%,$(call sources,bench))

.PHONY: bench bench-programs sample $(BENCHMARKS:%=bench-%)

$(O)/bench/%.o: local-flags = $(TEST_FLAGS)

# DPDK's JIT is one more column if it is installed.
DPDK_FLAGS = $(shell [ -z '$(CROSS_COMPILE)' ] && pkg-config --cflags libdpdk 2>/dev/null)
$(O)/bench/support/dpdk.o $(O)/lint/bench/support/dpdk.tidy: local-flags = \
	$(if $(DPDK_FLAGS),-DHAVE_DPDK $(patsubst -I%,-isystem %,$(DPDK_FLAGS)))
$(O)/bench/expressions: local-ldflags = $(if $(DPDK_FLAGS),-lrte_bpf -lrte_eal)

$(O)/bench/support.a: $(call objects,bench/support)
	$(call step,AR) $(archive)

$(BENCHMARKS:%=$(O)/bench/%): %: %.o $(O)/bench/support.a $(O)/libkelp.a
	$(call step,LD) $(link) $(SANITIZE) $(local-ldflags) $(LIBRARY_LIBS) -lm

$(O)/bench/tools/make_capture: %: %.o $(O)/bench/support/traffic.o
	$(call step,LD) $(link) $(SANITIZE)

sample: $(O)/sample.pcap

$(O)/sample.pcap: $(O)/bench/tools/make_capture
	$(call step,GEN) $< mixed 100000 >$@

bench-programs: $(BENCHMARKS:%=$(O)/bench/%) $(O)/kelp

# One after another even under -j, since each needs the machine to itself.
bench: bench-programs
	$(Q)set -e; $(foreach name,$(BENCHMARKS),$(O)/bench/$(name); echo;)

$(BENCHMARKS:%=bench-%): bench-%: $(O)/bench/% $(O)/kelp
	$(Q)$< $(ARGS)
