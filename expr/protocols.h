/* Without /etc/protocols, as in a small container, libpcap takes every protocol's name for 0. */
#pragma once

#include "kelp.h"

/* Fails with -ENOENT if @expr may name an IP protocol, and the name cannot be looked up. */
int expr_check_protocols(const char *expr, struct kelp_error *error);
