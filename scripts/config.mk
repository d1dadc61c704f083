# Kconfig: $(O)/.config becomes variables for make and CONFIG_* macros for C.

ifeq ($(realpath $(O)),$(CURDIR))
$(error O= must not be the source folder)
endif

AUTOCONF_MK := $(O)/include/config/auto.conf
AUTOCONF_H := $(O)/include/generated/autoconf.h

# The front ends write relative to the folder that they run in.
kconfig = mkdir -p $(O)/include/config $(O)/include/generated && cd $(O) && \
	kconfig-$(1) $(CURDIR)/Kconfig

.PHONY: menuconfig defconfig

menuconfig:
	$(Q)$(call kconfig,mconf)

defconfig:
	$(Q)$(call kconfig,conf --alldefconfig)

%_defconfig: scripts/configs/%_defconfig FORCE
	$(Q)$(call kconfig,conf --defconfig=$(CURDIR)/$<)

$(O)/.config:
	@command -v kconfig-conf >/dev/null || \
		{ echo 'kconfig-conf is missing; scripts/quickstart installs it.' >&2; exit 1; }
	$(call step,CONFIG) $(call kconfig,conf --alldefconfig) >/dev/null

$(AUTOCONF_MK): $(O)/.config Kconfig
	$(call step,SYNC) ($(call kconfig,conf --olddefconfig)) >/dev/null && \
		($(call kconfig,conf --silentoldconfig))

ifneq ($(filter-out %config %clean dist help,$(or $(MAKECMDGOALS),all)),)
include $(AUTOCONF_MK)
endif
