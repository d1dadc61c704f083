#include "fuzz/oracles/socket_filter.h"

#include <pcap/pcap.h>
#include <stdlib.h>

#include <linux/filter.h> /* after libpcap, which defines the same macros */

#include "base/encapsulations.h"
#include "cli/capture/bytes.h"
#include "fuzz/finding.h"

enum { TYPE_AT = 12, TAG_SIZE = 4, COOKED_SIZE = 16, COOKED2_SIZE = 20 };

/* A packet as the kernel has it: a frame without @cut bytes at @cut_at, and values beside it. */
struct buffer {
	u32 cut_at, cut;
	u32 ancillary[SKF_AD_MAX];
};

struct kelp_options socket_trial_options(int dlt, u32 flags)
{
	return (struct kelp_options){ .flags = flags | KELP_EXPR_SOCKET,
				      .interface = dlt == DLT_EN10MB };
}

struct socket_trial socket_trial_open(const char *text, int dlt, const void *code, size_t size)
{
	const struct kelp_source source = { .bytes = code,
					    .size = size,
					    .format = KELP_FORMAT_COMPILED };
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET };
	struct socket_trial trial = { text, dlt, .kelp = kelp_open(&source, &options, NULL) };
	int count;

	require(trial.kelp &&
			!kelp_report(&source, NULL, KELP_REPORT_SOCKET_FILTER, &trial.filter, NULL),
		"socket filter: there is none: %s", text);
	count = (int)(trial.filter.size / sizeof(struct bpf_insn));
	require(!count || (count <= BPF_MAXINSNS && bpf_validate((void *)trial.filter.data, count)),
		"socket filter: it is invalid: %s", text);
	return trial;
}

void socket_trial_close(struct socket_trial *trial)
{
	kelp_close(trial->kelp);
	free(trial->filter.data);
}

static bool passes(const struct socket_trial *trial, const struct buffer *buffer, const u8 *frame,
		   u32 len)
{
	static struct bpf_insn insns[BPF_MAXINSNS];
	const u32 rest = buffer->cut_at + buffer->cut;
	struct bytes bytes = { 0 };
	bool is_passed;

	memcpy(insns, trial->filter.data, trial->filter.size);
	for (size_t i = 0; i < trial->filter.size / sizeof(*insns); i++)
		if (insns[i].code == (BPF_LD | BPF_W | BPF_ABS) && insns[i].k >= (u32)SKF_AD_OFF)
			insns[i] = (struct bpf_insn){
				BPF_LD | BPF_IMM, .k = buffer->ancillary[insns[i].k - SKF_AD_OFF]
			};
	bytes_append(&bytes, frame, buffer->cut_at);
	bytes_append(&bytes, frame + rest, len - rest);
	is_passed = !trial->filter.size || bpf_filter(insns, bytes.data, bytes.size, bytes.size);
	free(bytes.data);
	return is_passed;
}

static struct buffer without_tag(const u8 *frame, u32 at)
{
	return (struct buffer){ at,
				TAG_SIZE,
				{ [SKF_AD_VLAN_TAG_PRESENT] = 1,
				  [SKF_AD_VLAN_TPID] = load_be16(frame + at),
				  [SKF_AD_VLAN_TAG] = load_be16(frame + at + 2) } };
}

static size_t find_buffers(int dlt, const u8 *frame, u32 len, struct buffer buffers[2])
{
	buffers[0] = (struct buffer){ 0 };
	if (dlt == DLT_EN10MB && len >= TYPE_AT + TAG_SIZE &&
	    key_is_vlan(load_be16(frame + TYPE_AT))) {
		buffers[1] = without_tag(frame, TYPE_AT);
		return 2;
	}
	if (dlt == DLT_LINUX_SLL) {
		if (len < COOKED_SIZE)
			return 0;
		buffers[0] = (struct buffer){ 0,
					      COOKED_SIZE,
					      { [SKF_AD_PKTTYPE] = load_be16(frame),
						[SKF_AD_HATYPE] = load_be16(frame + 2),
						[SKF_AD_PROTOCOL] = load_be16(frame + 14) } };
	} else if (dlt == DLT_LINUX_SLL2) {
		if (len < COOKED2_SIZE)
			return 0;
		buffers[0] = (struct buffer){ 0,
					      COOKED2_SIZE,
					      { [SKF_AD_PROTOCOL] = load_be16(frame),
						[SKF_AD_IFINDEX] = load_be32(frame + 4),
						[SKF_AD_HATYPE] = load_be16(frame + 8),
						[SKF_AD_PKTTYPE] = frame[10] } };
	}
	return 1;
}

bool socket_trial_run(const struct socket_trial *trial, const u8 *frame, u32 len)
{
	struct kelp_packet packet = { .data = (u8 *)frame, .len = len };
	struct buffer buffers[2];
	bool is_needless = false;
	u32 matches;

	require(!kelp_run(trial->kelp, &packet, 1, &matches), "socket filter: nothing runs");
	for (size_t i = find_buffers(trial->dlt, frame, len, buffers); i--;) {
		const bool is_passed = passes(trial, &buffers[i], frame, len);

		for (u32 at = 0; matches && !is_passed && at < len; at++)
			fprintf(stderr, "%02x", frame[at]);
		require(is_passed || !matches,
			"\nsocket filter: it loses that packet, of link type %d%s: %s", trial->dlt,
			i ? ", once its tag is off" : "", trial->text);
		is_needless |= is_passed && !matches;
	}
	return is_needless;
}
