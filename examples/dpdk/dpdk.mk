# The forwarder is built only where DPDK is installed.

FORWARDER := $(O)/examples/dpdk/forward
FORWARDER_SOURCES := $(call sources,examples/dpdk)

ifeq ($(shell [ -z '$(CROSS_COMPILE)' ] && pkg-config --exists libdpdk 2>/dev/null && echo y),y)
examples: $(FORWARDER) $(call bpf-objects,examples/dpdk)
else
UNBUILT_SOURCES := $(FORWARDER_SOURCES)
endif

$(FORWARDER_SOURCES:%.c=$(O)/%.o) $(FORWARDER_SOURCES:%.c=$(O)/lint/%.tidy): local-flags = \
	$(patsubst -I%,-isystem %,$(DPDK_FLAGS))

$(FORWARDER): $(call objects,examples/dpdk) $(O)/libkelp.so
	$(call step,LD) $(link) $(SANITIZE) -L$(O) -lkelp $$(pkg-config --libs libdpdk) -pthread \
		-Wl,-rpath,'$$ORIGIN/../..'

# Older releases of clang give the result of an atomic addition only from this version on.
$(O)/examples/dpdk/gate.bpf.o $(O)/lint/examples/dpdk/gate.bpf.tidy: BPF_FLAGS += -Iexamples -mcpu=v3
