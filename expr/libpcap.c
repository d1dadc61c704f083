#include "expr/libpcap.h"

#include <pcap/pcap.h>
#include <stdio.h>

#include "expr/expr.h"

struct attempt {
	const struct kelp_options *options;
	const char *text;
	struct bpf_program program;
	char message[PCAP_ERRBUF_SIZE];
};

/* Only a handle on a file knows a byte order, and avoids the filter extensions of a live socket. */
static int compile(struct attempt *attempt, int dlt)
{
	struct pcap_file_header header = {
		.magic = 0xa1b2c3d4,
		.version_major = PCAP_VERSION_MAJOR,
		.version_minor = PCAP_VERSION_MINOR,
		.snaplen = EXPR_MATCH,
		.linktype = dlt,
	};
	pcap_t *handle;
	FILE *file;
	int err = 0;

	if (attempt->options->flags & KELP_EXPR_SWAPPED) {
		header.magic = __builtin_bswap32(header.magic);
		header.version_major = __builtin_bswap16(header.version_major);
		header.version_minor = __builtin_bswap16(header.version_minor);
		header.snaplen = __builtin_bswap32(header.snaplen);
		header.linktype = __builtin_bswap32(header.linktype);
	}
	file = fmemopen(&header, sizeof(header), "r");
	handle = file ? pcap_fopen_offline(file, attempt->message) : NULL;
	if (!handle) {
		if (file)
			fclose(file);
		return -ENOMEM;
	}
	if (pcap_compile(handle, &attempt->program, attempt->text, false,
			 attempt->options->netmask)) {
		snprintf(attempt->message, sizeof(attempt->message), "%s", pcap_geterr(handle));
		err = -EINVAL;
	}
	pcap_close(handle);
	return err;
}

bool libpcap_accepts(struct compiler *c, int dlt, const char *text)
{
	struct attempt attempt = { .options = c->request.options, .text = text };
	const int err = compile(&attempt, dlt);

	if (err == -ENOMEM)
		arena_fail(&c->arena, err);
	if (!err)
		pcap_freecode(&attempt.program);
	return !err;
}

/* libpcap has no error codes. The link type is to blame if the text suits another. */
static bool suits_another_link(struct compiler *c, const char *text)
{
	static const int families[] = { DLT_EN10MB, DLT_LINUX_SLL2, DLT_IEEE802_11_RADIO,
					DLT_PFLOG,  DLT_SUNATM,	    DLT_MTP2,
					DLT_ARCNET };

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (libpcap_accepts(c, families[i], text))
			return true;
	return false;
}

struct copy {
	struct arena *arena;
	const struct bpf_program *from;
	struct classic_program to;
};

static int copy_program(void *arg)
{
	struct copy *copy = arg;

	copy->to.count = copy->from->bf_len;
	copy->to.insns = arena_copy(copy->arena, copy->from->bf_insns,
				    copy->to.count * sizeof(struct bpf_insn));
	return 0;
}

struct classic_program libpcap_compile(struct compiler *c, int dlt, const char *text)
{
	struct attempt attempt = { .options = c->request.options, .text = text };
	struct copy copy = { .arena = &c->arena, .from = &attempt.program };
	int err = compile(&attempt, dlt);

	if (err == -EINVAL)
		compiler_stop(c, suits_another_link(c, text) ? -EPROTONOSUPPORT : -EINVAL, "%s",
			      attempt.message);
	if (!err) {
		err = arena_try(&c->arena, copy_program, &copy, NULL);
		pcap_freecode(&attempt.program);
	}
	if (err)
		arena_fail(&c->arena, err);
	return copy.to;
}
