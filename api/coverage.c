#include "api/coverage.h"

#include "api/turn.h"
#include "bytecode/text.h"
#include "engine/coverage.h"

struct reader {
	char *at, *end;
	const char *texts[PLACE_TEXTS];
};

static bool read_text(struct reader *reader, const char **text)
{
	char *nul = memchr(reader->at, '\0', reader->end - reader->at);

	if (!nul)
		return false;
	text_clean(reader->at, nul - reader->at);
	*text = reader->at;
	reader->at = nul + 1;
	return true;
}

static bool read_place(struct reader *reader, struct kelp_place *place)
{
	const char **texts = reader->texts;
	struct place_record record;

	if ((size_t)(reader->end - reader->at) < sizeof(record))
		return false;
	memcpy(&record, reader->at, sizeof(record));
	reader->at += sizeof(record);
	for (u32 i = 0; i < PLACE_TEXTS; i++)
		if (record.new_texts & BIT(i) ? !read_text(reader, &texts[i]) : !texts[i])
			return false;
	*place = (struct kelp_place){
		.program = texts[TEXT_PROGRAM],
		.function = texts[TEXT_FUNCTION],
		.file = texts[TEXT_FILE],
		.text = texts[TEXT_LINE],
		.instruction = record.instruction,
		.size = record.size,
		.line = record.line,
		.column = record.column,
		.flags = record.flags,
	};
	return !(record.flags & ~PLACE_PUBLIC_FLAGS);
}

static bool read_places(const struct reply *reply, struct kelp_place *places)
{
	struct reader reader = { .at = (char *)reply->bytes,
				 .end = (char *)reply->bytes + reply->size };

	for (size_t i = 0; i < reply->count; i++)
		if (!read_place(&reader, &places[i]))
			return false;
	return reader.at == reader.end && places->flags & KELP_PLACE_BEGINS_FUNCTION;
}

static int fetch_places(struct kelp *kelp)
{
	const struct request request = { .args.op = REQUEST_PLACES,
					 .reply_limit = MAX_REPLY_BYTES };
	struct told_coverage *coverage = &kelp->coverage;
	const struct reply *reply = &kelp->reply;
	struct kelp_place *places;
	const int err = coverage->places ? handle_check(kelp) : handle_ask(kelp, &request);

	if (err || coverage->places)
		return err;
	if (!reply->count || reply->count > reply->size / sizeof(struct place_record))
		return handle_distrust(kelp);
	places = calloc(reply->count, sizeof(*places));
	if (!places)
		return error_no_memory(&kelp->error);
	if (!read_places(reply, places)) {
		free(places);
		return handle_distrust(kelp);
	}
	coverage->places = places;
	coverage->place_count = reply->count;
	SWAP(coverage->records, kelp->reply);
	return 0;
}

int kelp_get_places(struct kelp *kelp, const struct kelp_place **places, size_t *n)
{
	TAKE_TURN(kelp);
	const int err = fetch_places(kelp);

	*places = kelp->coverage.places;
	*n = err ? 0 : kelp->coverage.place_count;
	return err;
}

static bool counts_are_possible(const struct kelp *kelp, u32 kinds)
{
	const struct kelp_count *counts = (const struct kelp_count *)kelp->reply.bytes;

	for (size_t i = 0; i < kelp->reply.size / sizeof(*counts); i++)
		if (counts[i].place >= kelp->coverage.place_count || counts[i].kind >= kinds ||
		    !counts[i].count)
			return false;
	return kelp->reply.size % sizeof(*counts) == 0;
}

int kelp_take_counts(struct kelp *kelp, const struct kelp_count **counts, size_t *n)
{
	TAKE_TURN(kelp);
	const u32 kinds = KELP_COUNT_VERDICTS + outcomes_of(kelp->info.type).count;
	struct told_coverage *coverage = &kelp->coverage;
	struct request request = { .args.op = REQUEST_COUNTS };
	int err = fetch_places(kelp);

	*n = 0;
	request.reply_limit =
		MIN(coverage->place_count * kinds * sizeof(**counts), MAX_REPLY_BYTES);
	err = err ?: handle_ask(kelp, &request);
	if (err)
		return err;
	if (!counts_are_possible(kelp, kinds))
		return handle_distrust(kelp);
	SWAP(coverage->counts, kelp->reply);
	*counts = (const struct kelp_count *)coverage->counts.bytes;
	*n = coverage->counts.size / sizeof(**counts);
	return 0;
}

void told_coverage_release(struct told_coverage *coverage)
{
	free(coverage->places);
	reply_release(&coverage->records);
	reply_release(&coverage->counts);
}
