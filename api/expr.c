#include "api/expr.h"

#include <pcap/pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "bytecode/text.h"

enum {
	MAX_EXPR_BYTES = 32 << 10,
	/* libpcap's optimiser takes cubic time, and a few seconds at this weight. */
	MAX_WEIGHT = 400,
	MAX_OPERATORS = 2048,
	SNAP_LENGTH = 262144, /* tcpdump's, and the verdict for a match */
};

struct request {
	const char *expr;
	u32 netmask;
	bool swapped;
	char message[PCAP_ERRBUF_SIZE];
};

static bool is_word(const char *at, size_t length, const char *word)
{
	return length == strlen(word) && !strncmp(at, word, length);
}

/* Each term weighs 1, a port 2 and a port range 3. A bare value repeats the keyword before it. */
static int check_length(const char *expr, struct kelp_error *error)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz";
	u32 weight = 0, term = 1, operators = 0;

	if (strnlen(expr, MAX_EXPR_BYTES + 1) > MAX_EXPR_BYTES)
		return error_limit(error, "the expression is longer than %d bytes", MAX_EXPR_BYTES);
	for (const char *at = expr; *at;) {
		const bool is_logical = !strncmp(at, "&&", 2) || !strncmp(at, "||", 2);
		const size_t length = is_logical ? 2 : MAX(strspn(at, letters), 1);

		if (is_logical || is_word(at, length, "and") || is_word(at, length, "or"))
			weight += term;
		else if (is_word(at, length, "port") || is_word(at, length, "portrange"))
			term = is_word(at, length, "port") ? 2 : 3;
		else if (is_word(at, length, "host") || is_word(at, length, "net"))
			term = 1;
		else if (strchr("+-*/%&|^<>[", *at))
			operators++;
		at += length;
	}
	if (weight + term > MAX_WEIGHT)
		return error_limit(
			error,
			"the expression has more than %d terms (a port counts as 2, a range as 3), "
			"which libpcap is too slow to compile; keep a long list in a program's map",
			MAX_WEIGHT);
	if (operators > MAX_OPERATORS)
		return error_limit(error, "the expression has more than %d operators",
				   MAX_OPERATORS);
	return 0;
}

/* Only a handle on a file knows a byte order, and avoids the filter extensions of a live socket. */
static int compile(struct request *request, int dlt, struct bpf_program *program)
{
	struct pcap_file_header header = {
		.magic = 0xa1b2c3d4,
		.version_major = PCAP_VERSION_MAJOR,
		.version_minor = PCAP_VERSION_MINOR,
		.snaplen = SNAP_LENGTH,
		.linktype = dlt,
	};
	pcap_t *handle;
	FILE *file;
	int err = 0;

	if (request->swapped) {
		header.magic = __builtin_bswap32(header.magic);
		header.version_major = __builtin_bswap16(header.version_major);
		header.version_minor = __builtin_bswap16(header.version_minor);
		header.snaplen = __builtin_bswap32(header.snaplen);
		header.linktype = __builtin_bswap32(header.linktype);
	}
	file = fmemopen(&header, sizeof(header), "r");
	handle = file ? pcap_fopen_offline(file, request->message) : NULL;
	if (!handle) {
		if (file)
			fclose(file);
		return -ENOMEM;
	}
	if (pcap_compile(handle, program, request->expr, true, request->netmask)) {
		snprintf(request->message, sizeof(request->message), "%s", pcap_geterr(handle));
		text_clean(request->message, strlen(request->message));
		err = -EINVAL;
	}
	pcap_close(handle);
	return err;
}

static bool compiles_for(struct request *request, int dlt)
{
	struct bpf_program program;

	if (compile(request, dlt, &program))
		return false;
	pcap_freecode(&program);
	return true;
}

/* Whether this message about Ethernet would be the same for any link type. */
static bool is_final(const char *message)
{
	return strstr(message, "syntax error") || text_starts_with(message, "unknown ") ||
	       strstr(message, "rejects all packets");
}

/* libpcap has no error codes. The link type is to blame if the expression suits another. */
static int explain_failure(const struct request *failed, int dlt, struct kelp_error *error)
{
	static const int families[] = { DLT_LINUX_SLL2, DLT_IEEE802_11, DLT_IEEE802_11_RADIO,
					DLT_PFLOG,	DLT_SUNATM,	DLT_MTP2,
					DLT_ARCNET };
	struct request probe = *failed;
	bool suits_another = dlt != DLT_EN10MB && compiles_for(&probe, DLT_EN10MB);

	if (!suits_another && is_final(probe.message))
		return error_input(error, "%s", probe.message);
	for (size_t i = 0; i < ARRAY_SIZE(families) && !suits_another; i++)
		suits_another = compiles_for(&probe, families[i]);
	return error_set(error, KELP_ERROR_INPUT, suits_another ? -EPROTONOSUPPORT : -EINVAL, "%s",
			 failed->message);
}

int expr_compile(const char *expr, int dlt, const struct kelp_options *options,
		 struct expr_code *code, struct kelp_error *error)
{
	struct request request = {
		.expr = expr ?: "",
		.netmask = options ? options->netmask : 0,
		.swapped = options && options->flags & KELP_EXPR_SWAPPED,
	};
	struct bpf_program program;
	int err = check_length(request.expr, error);

	if (err)
		return err;
	if (dlt < 0 || dlt > UINT16_MAX)
		return error_input(error, "%d is not a link type", dlt);
	err = compile(&request, dlt, &program);
	if (err)
		return err == -ENOMEM ? error_no_memory(error) :
					explain_failure(&request, dlt, error);
	code->size = program.bf_len * sizeof(*program.bf_insns);
	code->bytes = malloc(code->size);
	if (code->bytes)
		memcpy(code->bytes, program.bf_insns, code->size);
	pcap_freecode(&program);
	return code->bytes ? 0 : error_no_memory(error);
}
