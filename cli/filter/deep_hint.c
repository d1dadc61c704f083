#include "cli/filter/deep_hint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/encapsulations.h"
#include "cli/report.h"

/* The sample is all the first packets, and then a few in each period. */
enum { FIRST_PACKETS = 16384, SAMPLE_PACKETS = 256, SAMPLE_PERIOD = 65536 };

/* A pipe cannot be read again, and reading a list would make an interface drop packets. */
static bool can_compile_again(const char *text, bool is_live)
{
	while ((text = strchr(text, '@'))) {
		const bool is_quoted = *++text == '"';
		char *path = strndup(text + is_quoted,
				     strcspn(text + is_quoted, is_quoted ? "\"" : " \t\r\n()"));
		struct stat status;
		const bool is_file = path && !stat(path, &status) && S_ISREG(status.st_mode);

		free(path);
		if (is_live || !is_file)
			return false;
	}
	return true;
}

void deep_hint_start(struct deep_hint *hint, struct kelp_source expression,
		     const struct kelp_options *options)
{
	static const char *const shifts[] = { "vlan", "mpls", "pppoes", "geneve", "vxlan" };
	const char *text = expression.bytes;

	*hint = (struct deep_hint){ .source = expression, .options = *options };
	hint->is_looking = *text && !(options->flags & KELP_EXPR_DEEP) &&
			   can_compile_again(text, options->interface);
	hint->options.spare = NULL;
	hint->options.flags &= ~KELP_NAME_CODE;
	/* A second worker would double a short run. This makes no machine code, and is verified. */
	hint->options.flags |= KELP_EXPR_DEEP | KELP_INTERPRET | KELP_IN_PROCESS;
	hint->has_index = strchr(text, '[');
	for (size_t i = 0; i < ARRAY_SIZE(shifts); i++)
		hint->has_shifts |= strstr(text, shifts[i]) != NULL;
}

static bool may_differ(const struct deep_hint *hint, int dlt, const struct kelp_packet *packet)
{
	struct packet_walk walk = { .key = key_of_link(dlt) };
	const struct encapsulation *row;

	if (hint->has_shifts || walk.key == KEY_NOTHING)
		return true;
	while ((row = encapsulation_step(&walk, packet->data, packet->len))) {
		const bool is_extension =
			key_space(row->key) == KEY_PROTOCOL && key_space(row->next) != KEY_UDP_PORT;

		if (row->name || is_extension || (hint->has_index && row->key == ETHER_IPV6))
			return true;
	}
	return false;
}

/* A failure only costs the hint. */
static struct kelp *probe_for(struct deep_hint *hint, const struct capture_link *link)
{
	struct kelp_options options = hint->options;

	for (u32 i = 0; i < hint->probe_count; i++)
		if (hint->probes[i].link == link)
			return hint->probes[i].kelp;
	if (hint->probe_count == MAX_PROBES)
		return NULL;
	hint->source.dlt = link->dlt;
	options.flags |= link->swapped ? KELP_EXPR_SWAPPED : 0;
	hint->probes[hint->probe_count].link = link;
	return hint->probes[hint->probe_count++].kelp = kelp_open(&hint->source, &options, NULL);
}

/* Tries the next packets of one link that may differ. Returns the index after the last. */
static size_t try_some(struct deep_hint *hint, const struct capture_batch *batch, size_t i,
		       size_t end)
{
	struct kelp_packet packets[SAMPLE_PACKETS];
	u32 indexes[SAMPLE_PACKETS], verdicts[SAMPLE_PACKETS];
	const struct capture_link *link = NULL;
	struct kelp *probe;
	size_t count = 0;

	for (; i < end && count < SAMPLE_PACKETS; i++) {
		const struct capture_link *own = batch->links[i];

		if (batch->verdicts[i] || !own->kelp || (link && own != link) ||
		    !may_differ(hint, own->dlt, &batch->packets[i]))
			continue;
		link = own;
		packets[count] = batch->packets[i];
		indexes[count++] = (u32)i;
	}
	probe = count ? probe_for(hint, link) : NULL;
	if (probe && !kelp_run(probe, packets, count, verdicts))
		for (size_t j = 0; j < count && !hint->found; j++)
			hint->found = verdicts[j] ? batch->first_number + indexes[j] : 0;
	hint->is_looking &= !hint->found;
	return i;
}

bool deep_hint_wants_all(const struct deep_hint *hint, u64 packets_so_far)
{
	return hint->is_looking && packets_so_far < FIRST_PACKETS;
}

void deep_hint_look(struct deep_hint *hint, const struct capture_batch *batch)
{
	const bool is_early = batch->first_number <= FIRST_PACKETS;
	const size_t end = is_early ? batch->count : MIN(batch->count, SAMPLE_PACKETS);

	if (batch->skimmed || batch->first_number < hint->next_sample)
		return;
	hint->next_sample = is_early ? 0 : batch->first_number + SAMPLE_PERIOD;
	for (size_t i = 0; hint->is_looking && i < end;)
		i = try_some(hint, batch, i, end);
}

void deep_hint_finish(struct deep_hint *hint)
{
	for (u32 i = 0; i < hint->probe_count; i++)
		kelp_close(hint->probes[i].kelp);
	if (hint->found)
		report("--deep looks inside tags, tunnels and IPv6, and would select more packets, "
		       "such as number %" PRIu64,
		       hint->found);
}
