/* The inputs of `kelp fuzz`: any bytes as a sequence of packets, and changes to that. */
#include "cli/mutator/layers.h"
#include "cli/mutator/mutate.h"
#include "fuzz/finding.h"
#include "fuzz/targets/targets.h"

enum { ROUNDS = 64 };

static void check_limits(const struct sequence *sequence)
{
	u64 packets = 0, span_ns = 0;

	for (const struct step *step = sequence->steps; step < sequence->steps + sequence->count;
	     step++) {
		require(step->frame.len - ETHERNET_SIZE <= MAX_FRAME - ETHERNET_SIZE &&
				step->copies,
			"sequence: a step has %u copies of %u bytes", step->copies,
			step->frame.len);
		packets += step->copies;
		span_ns += step->copies * step->gap_ns;
	}
	require(packets <= MAX_PACKETS && span_ns <= MAX_SPAN_NS, "sequence: it is too long");
}

/* Headers may overlap in a malformed frame, and then one checksum can spoil another. */
static void check_mending(struct frame frame)
{
	struct checksums checksums;

	mend(&frame);
	checksums = checksums_find(&frame);
	for (u32 i = 0; i < checksums.count && !checksums.is_malformed; i++)
		require(checksum_holds(&frame, &checksums.of[i]),
			"sequence: a mended frame has a bad checksum for %s",
			checksum_name(checksums.of[i].key));
}

/* A job keeps what it has decoded, so decoding that again must change nothing. */
static void settle(struct sequence *sequence, const u8 *bytes, size_t size)
{
	static u8 first[MAX_ENCODED], second[MAX_ENCODED];

	sequence_decode(sequence, bytes, size, ETHERNET_SIZE);
	check_limits(sequence);
	size = sequence_encode(sequence, first);
	sequence_decode(sequence, first, size, ETHERNET_SIZE);
	require(sequence_encode(sequence, second) == size && !memcmp(first, second, size),
		"sequence: it changes when it is read again");
	for (u32 i = 0; i < sequence->count; i++)
		check_mending(sequence->steps[i].frame);
}

void fuzz_sequence(const u8 *bytes, size_t size)
{
	static struct sequence sequence, other;
	static struct dictionary dictionary;
	static u8 encoded[MAX_ENCODED];
	struct chooser chooser = { { size }, &dictionary };

	dictionary.number_count = (u32)MIN(size / sizeof(u64), MAX_NUMBERS);
	memcpy(dictionary.numbers, bytes, dictionary.number_count * sizeof(u64));
	dictionary.text_count = size > 0;
	dictionary.texts->size = (u8)MIN(size, MAX_TEXT);
	memcpy(dictionary.texts->bytes, bytes, dictionary.texts->size);
	settle(&other, bytes, size);
	sequence_copy(&sequence, &other);
	for (u32 i = 0; i < ROUNDS; i++) {
		mutate(&chooser, &sequence, &other);
		settle(&sequence, encoded, sequence_encode(&sequence, encoded));
	}
}
