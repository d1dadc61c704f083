/* Verdicts against libpcap and the three-valued evaluator: made-up expressions, real captures. */
#include <glob.h>
#include <pcap/pcap.h>

#include "fuzz/oracles/expressions.h"
#include "fuzz/targets/targets.h"
#include "kelp.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static u32 scaled(u32 usual)
{
	const char *rounds = getenv("KELP_EXPRESSION_ROUNDS");

	return usual * (rounds ? (u32)strtoul(rounds, NULL, 10) : 1);
}

/* A finding aborts. */
static void made_up_expressions_have_no_findings(void **state UNUSED)
{
	struct random random = { scaled(1) };
	u8 bytes[8];

	for (u32 i = scaled(100); i--;) {
		random_fill(&random, bytes, sizeof(bytes));
		target_run(target_named("expression"), bytes, sizeof(bytes));
	}
}

/* Every few packets of a capture, over and over. */
struct reader {
	const char *path;
	pcap_t *pcap;
};

static void rewind_capture(struct reader *reader)
{
	char message[PCAP_ERRBUF_SIZE];

	if (reader->pcap)
		pcap_close(reader->pcap);
	reader->pcap = pcap_open_offline(reader->path, message);
}

static u32 next_frame(void *context, u8 frame[MAX_TRIAL_FRAME])
{
	struct reader *reader = context;
	struct pcap_pkthdr *header;
	const u8 *data;

	if (pcap_next_ex(reader->pcap, &header, &data) != 1) {
		rewind_capture(reader);
		return 0;
	}
	memcpy(frame, data, MIN(header->caplen, MAX_TRIAL_FRAME));
	return MIN(header->caplen, MAX_TRIAL_FRAME);
}

static void usual_filters_have_no_findings_on_real_captures(void **state UNUSED)
{
	const char *list = SHARED_PATH("captures/FILTERS.txt");
	char *filters;
	glob_t captures;
	u64 compared = 0;
	size_t next = 0;

	require_path(list);
	filters = read_whole_file(list, NULL);
	assert_int_equal(glob(SHARED_PATH("captures/*.pcap*"), 0, NULL, &captures), 0);
	for (char *rest = filters, *text; (text = strsep(&rest, "\n"));) {
		for (u32 i = MIN(scaled(1), captures.gl_pathc); i--;) {
			struct reader reader = { captures.gl_pathv[next++ % captures.gl_pathc],
						 NULL };

			rewind_capture(&reader);
			if (!reader.pcap)
				continue;
			compared += expression_try(&(struct expression_trial){
				text, pcap_datalink(reader.pcap),
				pcap_is_swapped(reader.pcap) ? KELP_EXPR_SWAPPED : 0, 8, next_frame,
				&reader });
			pcap_close(reader.pcap);
		}
	}
	assert_true(compared > 10000);
	globfree(&captures);
	free(filters);
}

static u32 sparse_frame(void *random, u8 frame[MAX_TRIAL_FRAME])
{
	static const u8 bytes[] = { 0, 0, 0, 0, 1, 2, 3, 6, 8, 0x21, 0x45, 0xaa, 0xff };

	for (u32 i = 0; i < 72; i++)
		frame[i] = random_pick(random, bytes);
	return 72;
}

/* Each round takes some of the pairs. */
static void every_word_has_no_findings_on_any_link_type(void **state UNUSED)
{
	/* clang-format off */
	static const char *const texts[] = {
		"", "ip", "not ip6", "arp or rarp", "atalk or aarp", "decnet or lat or sca",
		"moprc or mopdl", "iso or esis or es-is or is-is or clnp", "l1 or l2 or iih or lsp",
		"snp or csnp or psnp", "stp or ipx or netbeui", "igmp or igrp or vrrp or carp",
		"not host 0.0.0.0", "src net 0 or 1 or 2.0/15", "port (0) or (1 or not 2)",
		"not portrange 9-1", "host 0", "not ether host 0-0-0-0-0-0", "tr dst 0000.0000.0000",
		"fddi src 000000000000", "link host $0 or $8", "decnet host 0.0 or 1", "ppp proto 0x21",
		"ether proto \\ip or \\stp or \\loopback", "iso proto \\clnp", "isis proto 1", "broadcast",
		"multicast", "not ip multicast", "inbound or not outbound", "ifindex 0", "pppoed",
		"not vlan and not ip", "not mpls and not ip", "not pppoes and link[0] < 3",
		"ip6 protochain 0", "link[1] < 3", "radio[0] < 3", "not tcp[0] = 9", "slip[0] > ip[0]",
		"lane or metac or bcc or oam or oamf4 or oamf4ec or oamf4sc or sc or ilmic",
		"connectmsg or metaconnect", "vpi 0 or vci (1 or 2) or vpi >= 3", "llc s or llc rnr",
		"on x or ifname y or rset z or ruleset w", "rnr 0 or rulenum 1 or srnr 0 or subrulenum 1",
		"reason match or reason 1 or action pass", "fisu or lssu or lsu or msu",
		"hfisu or hlssu or hmsu", "sio 0 or opc (0 or 1) or dpc != 0 or sls 0",
		"hsio 0 or hopc 0 or hdpc 0 or hsls 0", "type ctl subtype rts or subtype beacon",
		"wlan type 0 or dir 1 or direction nods", "not wlan ra 0:0:0:0:0:0",
		"wlan ta 0:0:0:0:0:0 or wlan address4 0:0:0:0:0:0", "length > 1 and byte 0 = 0",
	};
	/* clang-format on */
	enum { LINK_TYPES = 290, PAIRS = LINK_TYPES * ARRAY_SIZE(texts), STRIDE = 7919 };
	struct random random = { 1 };
	u64 compared = 0;

	for (u64 i = 0; i < MIN(scaled(400), PAIRS); i++) {
		const u64 pair = i * STRIDE % PAIRS;

		compared += expression_try(&(struct expression_trial){
			texts[pair % ARRAY_SIZE(texts)], (int)(pair / ARRAY_SIZE(texts)),
			KELP_INTERPRET, 4, sparse_frame, &random });
	}
	assert_true(compared > 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(made_up_expressions_have_no_findings),
		cmocka_unit_test(every_word_has_no_findings_on_any_link_type),
		cmocka_unit_test(usual_filters_have_no_findings_on_real_captures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
