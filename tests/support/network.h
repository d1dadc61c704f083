#pragma once

#include "base/types.h"

/*
 * Moves this process to a new network namespace, with nothing in it but the two ends of a veth
 * pair, "near" and "far". False without user namespaces, veth or the ip command.
 */
bool enter_private_network(void);

/* The same without a user namespace, in which tcpdump fails to set its groups. It takes root. */
bool enter_private_network_as_root(void);
