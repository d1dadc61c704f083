/* Plays segments to a program of tests/progs/flows.bpf.c, in each engine, in and out of the
 * sandbox. */
#pragma once

#include <linux/bpf.h>

#include "tests/support/handles.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

enum { SYN = TH_SYN, ACK = TH_ACK, FIN = TH_FIN | TH_ACK, RST = TH_RST, ENDED = 7 };

struct step {
	struct segment segment;
	u32 verdict;
};

static const u32 modes[] = { 0, KELP_INTERPRET, KELP_IN_PROCESS | KELP_CHECK_HEAP,
			     KELP_IN_PROCESS | KELP_CHECK_HEAP | KELP_INTERPRET };

#define for_each_mode(mode) for (const u32 *mode = modes; mode < modes + ARRAY_SIZE(modes); mode++)

static inline struct kelp *open_program(const char *program, struct kelp_options options)
{
	options.program = program;
	return must_open((struct kelp_source){ .name = TEST_PROG("flows") }, &options);
}

/* Each print as "packet=text ". The caller frees it. */
static inline char *take_prints(struct kelp *kelp)
{
	struct kelp_event event;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	while (kelp_next_event(kelp, &event) == 1)
		fprintf(out, "%d=%.*s ", (int)event.packet, (int)event.size,
			(const char *)event.data);
	fclose(out);
	return text;
}

/* Returns the counters after a flush. */
static inline struct kelp_counters play(const char *program, struct kelp_options options,
					const struct step *steps, size_t count, const char *prints)
{
	struct packet_list list = { 0 };
	struct kelp_counters counters;
	u32 verdicts[64];

	for (size_t i = 0; i < count; i++)
		packets_add(&list, steps[i].segment);
	for_each_mode(mode) {
		struct kelp *kelp;
		char *printed;

		options.flags = *mode;
		kelp = open_program(program, options);
		assert_int_equal(kelp_run(kelp, list.packets, count, verdicts), 0);
		for (size_t i = 0; i < count; i++)
			if (verdicts[i] != steps[i].verdict)
				fail_msg("flags %#x, packet %zu: %u", *mode, i, verdicts[i]);
		assert_int_equal(kelp_flush(kelp), 0);
		printed = take_prints(kelp);
		assert_string_equal(printed, prints);
		assert_int_equal(kelp_get_counters(kelp, &counters), 0);
		free(printed);
		kelp_close(kelp);
	}
	packets_release(&list);
	return counters;
}

#define PLAY(program, steps, prints, ...) \
	play(program, (struct kelp_options){ __VA_ARGS__ }, steps, ARRAY_SIZE(steps), prints)
