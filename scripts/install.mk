# Man pages, installing, the Debian package and the source tarball.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/kelp
EXAMPLEDIR := $(DATADIR)/kelp/examples

.PHONY: install deb dist

# The preprocessor reads the table of options, since a cross build cannot run kelp.
list-options = printf '%s\n' '\#include "cli/args.h"' '\#define ROW(id, ...) @ __VA_ARGS__' \
	'CLI_OPTIONS(ROW)' | $(CC) $(KELP_CPPFLAGS) -E -P - | tail -n 1 | tr @ '\n'
as-roff = expand $(1) | sed -e 's/\\/\\e/g; s/-/\\-/g; s/^/\\\&/'

# $(call fill,TEMPLATE,PATH) installs a template with this installation's names in it.
fill = sed -e 's|@VERSION@|$(VERSION)|; s|@DOCDIR@|$(DOCDIR)|; s|@EXAMPLEDIR@|$(EXAMPLEDIR)|' \
	-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@LIBDIR@|$(LIBDIR)|' $(1) | \
	install -D -m 644 /dev/stdin '$(DESTDIR)$(2)'

# $(call insert,MARK,TEMPLATE) puts standard input in place of the template's line @MARK@.
insert = sed -e '/^@$(1)@$$/{r /dev/stdin' -e 'd}' $(2)

$(O)/man/kelp.1: docs/man/kelp.1.in cli/args.h scripts/options.sed
	$(call step,MAN) $(list-options) | sed -E -f scripts/options.sed | $(call insert,OPTIONS,$<) >$@

HOST_HEADERS := $(addprefix include/,kelp.h kelp_context.h kelp_tuning.h kelp_report.h kelp_heap.h kelp_rules.h \
	kelp_batches.h kelp_coverage.h kelp_guards.h kelp_limits.h kelp_loader.h kelp_maps.h kelp_verdicts.h kelp_saved.h)

$(O)/man/kelp.3: docs/man/kelp.3.in $(HOST_HEADERS) examples/embed.c
	$(call step,MAN) $(call as-roff,$(HOST_HEADERS)) | $(call insert,HEADER,$<) >$@.part && \
		$(call as-roff,examples/embed.c) | $(call insert,EXAMPLE,$@.part) >$@

$(O)/kelp.pc: scripts/kelp.pc.in scripts/static-libs $(O)/.flags
	$(call step,GEN) libs=$$(scripts/static-libs $(CC)) && sed "s|@LIBS@|$$libs|" $< >$@

# The command finds the examples from its own folder, so another PREFIX does not rebuild it.
EXAMPLES_FROM_BINDIR = $(shell realpath -ms --relative-to='$(BINDIR)' '$(EXAMPLEDIR)')
EXAMPLE_FILES := $(call bpf-objects,examples) $(addprefix $(O)/,$(wildcard examples/*.json))

$(O)/cli/.examples: FORCE
	$(call record,$(EXAMPLES_FROM_BINDIR))

$(O)/cli/examples.o: $(O)/cli/.examples
$(O)/cli/examples.o $(O)/lint/cli/examples.tidy: local-flags = \
	-DEXAMPLES_FROM_BINDIR='"$(EXAMPLES_FROM_BINDIR)"'

$(O)/examples/%.json: examples/%.json
	$(call step,COPY) cp $< $@

all: $(O)/man/kelp.1 $(O)/man/kelp.3 $(EXAMPLE_FILES)

install: all $(O)/kelp.pc
	$(Q)install -D -t '$(DESTDIR)$(BINDIR)' $(O)/kelp
	$(Q)install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' include/*.h
	$(Q)install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(O)/$(SONAME) $(O)/libkelp.a $(O)/libkelp-elf.a
	$(Q)ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libkelp.so'
	$(Q)$(call fill,$(O)/kelp.pc,$(LIBDIR)/pkgconfig/kelp.pc)
	$(Q)$(call fill,$(O)/man/kelp.1,$(MANDIR)/man1/kelp.1)
	$(Q)$(call fill,$(O)/man/kelp.3,$(MANDIR)/man3/kelp.3)
	$(Q)install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' LICENSE CHANGELOG.md docs/*.md
	$(Q)install -D -m 644 -t '$(DESTDIR)$(EXAMPLEDIR)' $(EXAMPLE_FILES) examples/*.[ch]
	$(Q)install -D -m 644 -t '$(DESTDIR)$(EXAMPLEDIR)/dpdk' examples/dpdk/*.[ch]
	$(Q)install -D -m 644 scripts/completion.bash \
		'$(DESTDIR)$(DATADIR)/bash-completion/completions/kelp'
	$(Q)[ -n '$(DESTDIR)' ] || [ "$$(id -u)" != 0 ] || /sbin/ldconfig

$(O)/deb/linked: $(COMMAND_INPUTS)
	$(call step,LD) $(link) $(SANITIZE) $(COMMAND_LIBS)

deb: all $(O)/deb/linked
	$(if $(CROSS_COMPILE),$(error make deb packages for this machine, not for CROSS_COMPILE))
	$(Q)rm -rf $(O)/deb/root
	$(Q)umask 022; $(MAKE) --no-print-directory install DESTDIR=$(abspath $(O))/deb/root \
		PREFIX=/usr LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	$(Q)scripts/make-deb $(O)/deb $(VERSION) $(O)

dist:
	$(Q)mkdir -p $(O)
	$(Q)git archive --prefix=kelp-$(VERSION)/ -o $(O)/kelp-$(VERSION).tar.gz HEAD
	@echo '$(O)/kelp-$(VERSION).tar.gz holds the last commit.'
