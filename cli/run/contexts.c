#include "cli/run/contexts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <linux/if_ether.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/report.h"
#include "shapes/literal.h"

enum { ADDRESSES_SIZE = 2 * ETH_ALEN, TAG_SIZE = 4 };

#define FIELD(name, member) \
	{ name, offsetof(struct kelp_context, member), sizeof(((struct kelp_context *)0)->member) }

static const struct field {
	const char *name;
	u8 offset, size;
} fields[] = {
	FIELD("mark", mark),	     FIELD("priority", priority),
	FIELD("cb0", cb[0]),	     FIELD("cb1", cb[1]),
	FIELD("cb2", cb[2]),	     FIELD("cb3", cb[3]),
	FIELD("cb4", cb[4]),	     FIELD("hash", hash),
	FIELD("queue", queue),	     FIELD("vlan_proto", vlan_proto),
	FIELD("vlan_tci", vlan_tci),
};

static int set_metadata(struct contexts *contexts, const char *hex)
{
	const s64 size = literal_hex(hex, NULL, 0);

	if (size < 0 || size > KELP_MAX_META || size % sizeof(u32))
		return report_usage("--context meta needs whole words in hex, up to %d bytes",
				    KELP_MAX_META);
	contexts->initial.meta_len = (u32)literal_hex(hex, contexts->metadata, size);
	return STATUS_DONE;
}

static int set_number(struct kelp_context *context, const struct field *field, const char *text)
{
	char *end;
	const u64 number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)*text) || *end || number >> 8 * field->size)
		return report_usage("--context %s needs a number of %d bits, not '%s'", field->name,
				    8 * field->size, text);
	memcpy((u8 *)context + field->offset, &number, field->size);
	if (field->offset == offsetof(struct kelp_context, vlan_tci) && !context->vlan_proto)
		context->vlan_proto = ETH_P_8021Q;
	return STATUS_DONE;
}

static int set_field(struct contexts *contexts, const char *assignment)
{
	const size_t length = strcspn(assignment, "=");

	if (!strncasecmp(assignment, "meta=", length + 1))
		return set_metadata(contexts, assignment + length + 1);
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
		if (strlen(field->name) == length && !strncasecmp(assignment, field->name, length))
			return set_number(&contexts->initial, field, assignment + length + 1);
	return report_usage("--context has no field '%.*s'; it has mark, priority, cb0 to cb4, "
			    "hash, queue, vlan_proto, vlan_tci and meta",
			    (int)length, assignment);
}

int contexts_open(struct contexts *contexts, const struct args *args)
{
	int status = STATUS_DONE;

	if (args_first_given(args, OPTIONS(CONTEXT_OPTIONS, OPT_THEN)) == OPTION_COUNT)
		return STATUS_DONE;
	contexts->of_batch = must_resize(NULL, CAPTURE_MAX_BATCH, sizeof(*contexts->of_batch));
	for (int i = 0; i < args->times[OPT_CONTEXT] && !status; i++)
		status = set_field(contexts, args->values[OPT_CONTEXT][i]);
	return status;
}

void contexts_close(struct contexts *contexts)
{
	free(contexts->of_batch);
}

u16 contexts_headroom(const struct contexts *contexts)
{
	return contexts->of_batch ? contexts->initial.meta_len + TAG_SIZE : 0;
}

void contexts_attach(struct contexts *contexts, const struct capture_batch *batch)
{
	const u32 meta_len = contexts->initial.meta_len;

	for (size_t i = 0; contexts->of_batch && i < batch->count; i++) {
		struct kelp_packet *packet = &batch->packets[i];

		contexts->of_batch[i] = contexts->initial;
		packet->context = &contexts->of_batch[i];
		packet->headroom -= TAG_SIZE;
		memcpy(packet->data - meta_len, contexts->metadata, meta_len);
	}
}

static void print_context(FILE *out, u64 number, const struct kelp_packet *packet)
{
	fprintf(out, "{\"packet\": %" PRIu64, number);
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		u32 value = 0;

		memcpy(&value, (const u8 *)packet->context + field->offset, field->size);
		if (value)
			fprintf(out, ", \"%s\": %u", field->name, value);
	}
	if (packet->context->meta_len) {
		fputs(", \"meta\": \"", out);
		for (const u8 *at = packet->data - packet->context->meta_len; at < packet->data;
		     at++)
			fprintf(out, "%02x", *at);
		fputc('"', out);
	}
	fputs("}\n", out);
}

static void put_tag_back(struct kelp_packet *packet)
{
	const u16 tag[] = { htons(packet->context->vlan_proto), htons(packet->context->vlan_tci) };

	if (!packet->context->vlan_proto || packet->len < ADDRESSES_SIZE)
		return;
	packet->data = memmove(packet->data - TAG_SIZE, packet->data, ADDRESSES_SIZE);
	memcpy(packet->data + ADDRESSES_SIZE, tag, TAG_SIZE);
	packet->len += TAG_SIZE;
	if (packet->wire_len)
		packet->wire_len += TAG_SIZE;
}

void contexts_finish(const struct contexts *contexts, const struct capture_batch *batch, FILE *out)
{
	for (size_t i = 0; contexts->of_batch && i < batch->count; i++) {
		if (!batch->links[i]->kelp)
			continue;
		if (out)
			print_context(out, capture_number(batch, i), &batch->packets[i]);
		put_tag_back(&batch->packets[i]);
	}
}
