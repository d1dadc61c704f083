/* SPDX-License-Identifier: MIT */
/*
 * Part of kelp.h: many tcpdump expressions, tested at once by one program.
 *
 * Rules are numbered from 1, and an error in one begins "rule N:". The options are those of
 * kelp_open_expr(). Nothing that is passed to an open is needed after it.
 */
#ifndef KELP_RULES_H
#define KELP_RULES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_buffer;
struct kelp_error;
struct kelp_matcher;
struct kelp_options;
struct kelp_packet;

#define KELP_MAX_RULES 100000

/* A packet's verdict is the number of the first rule that it matches, or 0. */
struct kelp *kelp_open_rules(const char *const *rules, size_t n, int dlt,
			     const struct kelp_options *options, struct kelp_error *error);

/*
 * Gives that program as a source of KELP_FORMAT_COMPILED, from which several handles can be opened
 * without resolving names or reading lists again.
 */
int kelp_compile_rules(const char *const *rules, size_t n, int dlt,
		       const struct kelp_options *options, struct kelp_buffer *compiled,
		       struct kelp_error *error);

/* All the rules that one packet matches. */
struct kelp_matches {
	const uint32_t *rules; /* rising; valid until the matcher is run again or closed */
	size_t count;
};

/* A matcher is like a handle, but finds every match. Closing takes NULL too. */
struct kelp_matcher *kelp_matcher_open(const char *const *rules, size_t n, int dlt,
				       const struct kelp_options *options,
				       struct kelp_error *error);
void kelp_matcher_close(struct kelp_matcher *matcher);

/*
 * Fills in @matches for each of @n packets. One that gets a status matches nothing, and so do all
 * if the call fails.
 */
int kelp_matcher_run(struct kelp_matcher *matcher, struct kelp_packet *packets, size_t n,
		     struct kelp_matches *matches, struct kelp_error *error);

#ifdef __cplusplus
}
#endif

#endif
