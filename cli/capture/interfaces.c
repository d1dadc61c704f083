#include "cli/capture/interfaces.h"

#include <net/if.h>
#include <stdlib.h>

#include "cli/capture/bytes.h"

static int list_interfaces(pcap_if_t **list)
{
	char message[PCAP_ERRBUF_SIZE];

	return pcap_findalldevs(list, message) ? report_usage("%s", message) : STATUS_DONE;
}

static const char *connection_of(u32 flags)
{
	const bool is_wireless = flags & PCAP_IF_WIRELESS;

	switch (flags & PCAP_IF_CONNECTION_STATUS) {
	case PCAP_IF_CONNECTION_STATUS_UNKNOWN:
		return is_wireless ? "Association status unknown" : "Connection status unknown";
	case PCAP_IF_CONNECTION_STATUS_CONNECTED:
		return is_wireless ? "Associated" : "Connected";
	case PCAP_IF_CONNECTION_STATUS_DISCONNECTED:
		return is_wireless ? "Not associated" : "Disconnected";
	default:
		return NULL;
	}
}

static void print_flags(u32 flags)
{
	const char *const words[] = {
		flags & PCAP_IF_UP ? "Up" : NULL,
		flags & PCAP_IF_RUNNING ? "Running" : NULL,
		flags & PCAP_IF_LOOPBACK ? "Loopback" : NULL,
		flags & PCAP_IF_WIRELESS ? "Wireless" : NULL,
		connection_of(flags),
	};
	int count = 0;

	for (size_t i = 0; flags && i < ARRAY_SIZE(words); i++)
		if (words[i])
			printf("%s%s", count++ ? ", " : " [", words[i]);
	fputs(count ? "]" : flags ? " [none]" : "", stdout);
}

int interfaces_print(void)
{
	pcap_if_t *list;
	int number = 0;

	if (list_interfaces(&list))
		return STATUS_BAD_INPUT;
	for (const pcap_if_t *interface = list; interface; interface = interface->next) {
		printf("%d.", ++number);
		print_safely(stdout, interface->name);
		if (interface->description)
			printf(" (%s)", interface->description);
		print_flags(interface->flags);
		putchar('\n');
	}
	pcap_freealldevs(list);
	return STATUS_DONE;
}

int interfaces_find(const char *given, char name[INTERFACE_NAME_SIZE])
{
	u64 number = strtoull(given, NULL, 10);
	const pcap_if_t *interface;
	pcap_if_t *list;

	if (!*given) /* which libpcap would take for all of them */
		return report_usage("-i needs the name of an interface");
	snprintf(name, INTERFACE_NAME_SIZE, "%s", given);
	if (!number || given[strspn(given, "0123456789")] || if_nametoindex(given))
		return STATUS_DONE;
	if (list_interfaces(&list))
		return STATUS_BAD_INPUT;
	for (interface = list; interface && --number;)
		interface = interface->next;
	if (interface)
		snprintf(name, INTERFACE_NAME_SIZE, "%s", interface->name);
	pcap_freealldevs(list);
	return STATUS_DONE;
}

int interfaces_parse_link_type(const char *name, int *dlt)
{
	*dlt = pcap_datalink_name_to_val(name);
	if (*dlt < 0)
		return report_usage("-y needs a link type, such as EN10MB or LINUX_SLL, not '%s'",
				    name);
	return STATUS_DONE;
}

int interfaces_set_link_type(pcap_t *pcap, const char *interface, int dlt)
{
	struct bytes names = { 0 };
	int *types = NULL, count;

	if (!pcap_set_datalink(pcap, dlt))
		return STATUS_DONE;
	count = pcap_list_datalinks(pcap, &types);
	for (int i = 0; i < count; i++) {
		const char *name = pcap_datalink_val_to_name(types[i]) ?: "unknown";

		bytes_append(&names, ", ", i ? 2 : 0);
		bytes_append(&names, name, strlen(name));
	}
	bytes_append(&names, "", 1);
	report("%s has no link type %s, only %s", interface, pcap_datalink_val_to_name(dlt),
	       (const char *)names.data);
	free(names.data);
	pcap_free_datalinks(types);
	return STATUS_BAD_INPUT;
}
