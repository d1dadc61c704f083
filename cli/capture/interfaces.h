/* This machine's interfaces and their link types, as tcpdump names and numbers them. */
#pragma once

#include <pcap/pcap.h>

#include "base/types.h"

enum { INTERFACE_NAME_SIZE = 256 };

/* These report their errors and return an enum exit_status. */
int interfaces_print(void);

/* @given is a name or, unless an interface has that name, a number from the list. */
int interfaces_find(const char *given, char name[INTERFACE_NAME_SIZE]);

int interfaces_parse_link_type(const char *name, int *dlt);

/* A failure names the types that the open interface has. */
int interfaces_set_link_type(pcap_t *pcap, const char *interface, int dlt);
