/* Handles with some history, and their saved bytes. */
#pragma once

#include "tests/support/stateful.h"
#include "tests/support/test.h"

#define MAPS (&statefuls[0])
#define SLEEPS (&statefuls[1])

#define must(kelp, call)                                                \
	do {                                                            \
		if (call)                                               \
			fail_msg("%s", kelp_last_error(kelp)->message); \
	} while (0)

struct log {
	FILE *file;
	char *text;
	size_t size;
};

static inline void log_open(struct log *log)
{
	log->file = open_memstream(&log->text, &log->size);
	assert_non_null(log->file);
}

/* The caller frees it. */
static inline char *log_close(struct log *log)
{
	fclose(log->file);
	return log->text;
}

static inline struct kelp *open_empty(const struct stateful *subject, struct kelp_options options)
{
	struct kelp_error error;
	struct kelp *kelp = stateful_open(subject, BUILD_DIR, options, &error);

	if (!kelp)
		fail_msg("%s", error.message);
	return kelp;
}

static inline struct kelp *open_filled(const struct stateful *subject, struct kelp_options options)
{
	struct kelp *kelp = open_empty(subject, options);

	must(kelp, subject->fill && subject->fill(kelp));
	return kelp;
}

static inline void talk_to(struct kelp *kelp, struct conversations *talk, u32 packets, FILE *log)
{
	for (u32 i = 0; i < packets; i++) {
		const struct segment segment = conversations_next(talk);

		must(kelp, stateful_run(kelp, &segment, log));
	}
}

static inline void give_history(struct kelp *kelp, u64 seed, u32 packets)
{
	struct log log;

	log_open(&log);
	talk_to(kelp, &(struct conversations){ .random = { seed } }, packets, log.file);
	free(log_close(&log));
}

static inline struct kelp_buffer saved_by(struct kelp *kelp)
{
	struct kelp_buffer state;

	must(kelp, kelp_save_bytes(&kelp, 1, &state));
	return state;
}

static inline void assert_holds(struct kelp *kelp, struct kelp_buffer state)
{
	const struct kelp_buffer held = saved_by(kelp);

	assert_int_equal(held.size, state.size);
	assert_memory_equal(held.data, state.data, state.size);
	free(held.data);
}

static inline char *dump_of(struct kelp *kelp)
{
	struct log log;

	log_open(&log);
	must(kelp, stateful_dump(kelp, log.file));
	return log_close(&log);
}

/* Frees both. */
static inline void assert_same_lines(char *got, char *wanted)
{
	size_t line = 1, start = 0, at = 0;

	for (; got[at] && got[at] == wanted[at]; at++) {
		line += got[at] == '\n';
		start = got[at] == '\n' ? at + 1 : start;
	}
	if (got[at] != wanted[at])
		fail_msg("line %zu is\n%.*s\nin place of\n%.*s", line,
			 (int)strcspn(got + start, "\n"), got + start,
			 (int)strcspn(wanted + start, "\n"), wanted + start);
	free(got);
	free(wanted);
}
