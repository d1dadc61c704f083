# clang-format, clang-tidy, the order of includes and the exported names. Each file is its own
# target, so -j spreads the work.

CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19

SOURCE_DIRS := include base bytecode verifier runtime jit engine sandbox expr api shapes loader server cli tests bench fuzz proofs examples
C_FILES := $(sort $(shell find $(wildcard $(SOURCE_DIRS)) -name '*.[ch]' -not -path 'tests/released/*'))
C_SOURCES := $(filter-out $(UNBUILT_SOURCES),$(filter %.c,$(C_FILES)))

.PHONY: format check-format check-includes check-symbols tidy

format:
	$(Q)$(CLANG_FORMAT) -i $(C_FILES)

check-format:
	$(Q)$(CLANG_FORMAT) --dry-run -Werror $(C_FILES)

check-includes:
	$(Q)scripts/check-includes

check-symbols: $(O)/libkelp.so $(O)/libkelp.a
	$(Q)CC='$(CC)' scripts/check-symbols $(O)

tidy: $(C_SOURCES:%.c=$(O)/lint/%.tidy)

$(C_SOURCES:.c=.tidy): %.tidy: $(O)/lint/%.tidy ;

# The analyser gives up on a function after this many steps. Its default takes ten times as long.
ANALYSER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=20000
tidy-flags = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(KELP_CPPFLAGS) $(TEST_FLAGS) $(local-flags))

# Huge pages for its heap save an eighth of the time.
$(O)/lint/%.tidy: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1
$(O)/lint/%.tidy: %.c .clang-tidy $(filter %.h,$(C_FILES))
	$(call step,TIDY) $(CLANG_TIDY) --quiet $< -- $(tidy-flags) $(ANALYSER_FLAGS) \
		-fno-caret-diagnostics && touch $@
