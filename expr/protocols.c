#include "expr/protocols.h"

#include <netinet/in.h>
#include <pcap/pcap.h>
#include <string.h>

#include <pcap/namedb.h> /* which needs the types of pcap.h */

#include "base/characters.h"
#include "base/error.h"
#include "bytecode/text.h"

/* libpcap has its own tables for these layers. */
static bool follows_other_layer(const char *expr, const char *keyword)
{
	static const char *const layers[] = { "ether", "link", "wlan", "fddi",
					      "tr",    "ppp",  "slip", "iso" };

	while (keyword > expr && strchr(" \t\r\n", keyword[-1]))
		keyword--;
	for (size_t i = 0; i < ARRAY_SIZE(layers); i++) {
		const size_t length = strlen(layers[i]);

		if ((size_t)(keyword - expr) >= length &&
		    !memcmp(keyword - length, layers[i], length))
			return true;
	}
	return false;
}

/* A name may also come later, as in "proto 6 or \udp". */
static bool may_name_protocol(const char *expr)
{
	const char *last_escape = strrchr(expr, '\\');

	for (const char *at = expr; (at = strstr(at, "proto")); at++) {
		const char *value =
			at + strlen(text_starts_with(at, "protochain") ? "protochain" : "proto");

		value += strspn(value, " \t\r\n(");
		if (!follows_other_layer(expr, at) &&
		    (ascii_is_letter(*value) || (last_escape && last_escape > at)))
			return true;
	}
	return false;
}

int expr_check_protocols(const char *expr, struct kelp_error *error)
{
	if (!may_name_protocol(expr) || pcap_nametoproto("udp") == IPPROTO_UDP)
		return 0;
	return error_set(
		error, KELP_ERROR_INPUT, -ENOENT,
		"names of protocols need /etc/protocols, which cannot be read; use their numbers");
}
