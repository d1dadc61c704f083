/* The text of `tcpdump -ddd`: whatever is accepted must mean the same when it is printed again. */
#include <linux/filter.h>
#include <string.h>

#include "api/classic.h"
#include "engine/operations.h"
#include "fuzz/finding.h"
#include "fuzz/targets/targets.h"

static void print_plainly(const struct reply *code, struct reply *text)
{
	const struct sock_filter *insns = (const struct sock_filter *)code->bytes;
	const size_t count = code->size / sizeof(*insns);
	struct reply_stream stream;

	require(reply_stream_open(&stream, text), "out of memory");
	fprintf(stream.file, "%zu\n", count);
	for (size_t i = 0; i < count; i++)
		fprintf(stream.file, "%u %u %u %u\n", insns[i].code, insns[i].jt, insns[i].jf,
			insns[i].k);
	require(!reply_stream_close(&stream, 0, NULL), "out of memory");
}

void fuzz_classic_text(const u8 *bytes, size_t size)
{
	const struct kelp_source source = { .bytes = bytes,
					    .size = size,
					    .format = KELP_FORMAT_CLASSIC_TEXT };
	struct reply code = { 0 }, text = { 0 }, again = { 0 };

	if (!classic_parse("text", (struct span){ bytes, size }, &code, NULL)) {
		require(classic_is_text((struct span){ bytes, size }),
			"listing: it is not recognised");
		print_plainly(&code, &text);
		require(!classic_parse("text", (struct span){ text.bytes, text.size }, &again,
				       NULL) &&
				again.size == code.size &&
				!memcmp(again.bytes, code.bytes, code.size),
			"listing: it changes when it is printed");
		kelp_close(kelp_open(&source, &(struct kelp_options){ .flags = KELP_IN_PROCESS },
				     NULL));
	}
	reply_release(&code);
	reply_release(&text);
	reply_release(&again);
}
