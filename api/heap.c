/* What a host may learn of the heap. */
#include "api/turn.h"

#include "bytecode/text.h"

int kelp_get_heap_stats(struct kelp *kelp, struct kelp_heap_stats *stats)
{
	TAKE_TURN(kelp);
	struct request request = { .args.op = REQUEST_HEAP_STATS };
	const int err = handle_fetch(kelp, &request, stats, sizeof(*stats));

	return err ?: stats->class_count > MAX_CLASSES ? handle_distrust(kelp) : 0;
}

int kelp_get_class_stats(struct kelp *kelp, uint32_t class_id, struct kelp_class_stats *stats)
{
	TAKE_TURN(kelp);
	struct request request = { .args = { .op = REQUEST_CLASS_STATS, .count = class_id } };
	const int err = handle_fetch(kelp, &request, stats, sizeof(*stats));

	if (err)
		return err;
	stats->name[sizeof(stats->name) - 1] = '\0';
	text_clean(stats->name, strlen(stats->name));
	return 0;
}

static bool holds_whole_objects(const struct reply *image)
{
	struct kelp_object object;
	size_t at = 0;

	for (; at + sizeof(object) <= image->size;
	     at += sizeof(object) + ALIGN_UP((size_t)object.size, WORD_SIZE))
		memcpy(&object, image->bytes + at, sizeof(object));
	return at == image->size;
}

int kelp_snapshot_heap(struct kelp *kelp, struct kelp_buffer *snapshot)
{
	TAKE_TURN(kelp);
	const struct request request = { .args.op = REQUEST_HEAP_SNAPSHOT,
					 .reply_limit = MAX_REPLY_BYTES };
	const int err = handle_ask(kelp, &request);

	if (err)
		return err;
	return holds_whole_objects(&kelp->reply) ? handle_take_reply(kelp, snapshot) :
						   handle_distrust(kelp);
}
