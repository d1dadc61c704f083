/* A tracefile, in the records that lcov 1 and lcov 2 both read. */
#include <inttypes.h>

#include "cli/coverage/lines.h"
#include "cli/replacement.h"

/* The lines of one file. */
struct source {
	const struct lines *lines;
	const struct line *first, *end;
};

static u32 number_of(const struct line *line)
{
	return line->spots[0]->line;
}

static void put_name(FILE *out, const char *name)
{
	for (; *name; name++)
		fputc(*name == ',' ? '_' : *name, out);
	fputc('\n', out);
}

static void put_function(FILE *out, u32 number, const char *name, u64 calls, struct share *share)
{
	fprintf(out, "FN:%u,", number);
	put_name(out, name);
	fprintf(out, "FNDA:%" PRIu64 ",", calls);
	put_name(out, name);
	share->found++;
	share->hit += !!calls;
}

/*
 * lcov 2 takes a function to reach to the next, and wants it called just if a line there has run.
 * So inlined code between two functions gets a record of its own, and a misfit is left out.
 */
static void put_functions(FILE *out, struct source source)
{
	struct share share = { 0 };
	char name[32];

	for (const struct line *line = source.first; line < source.end; line++) {
		if (line->function) {
			if (!line->calls || lines_first_runs(source.lines, line))
				put_function(out, number_of(line), line->function, line->calls,
					     &share);
		} else if (line > source.first && line[-1].ends_function) {
			snprintf(name, sizeof(name), "inlined_from_line_%u", number_of(line));
			put_function(out, number_of(line), name,
				     lines_first_runs(source.lines, line), &share);
		}
	}
	fprintf(out, "FNF:%" PRIu64 "\nFNH:%" PRIu64 "\n", share.found, share.hit);
}

/* Each conditional jump is a block, whose branch 0 falls through. */
static void put_branches(FILE *out, const struct line *line)
{
	for (size_t i = 0, block = 0; i < line->count; i++) {
		const u64 *counts = line->spots[i]->counts;
		const u64 ways[] = { counts[KELP_COUNT_FALLS], counts[KELP_COUNT_JUMPS] };

		if (!(line->spots[i]->flags & KELP_PLACE_BRANCHES))
			continue;
		for (u32 way = 0; way < ARRAY_SIZE(ways); way++) {
			fprintf(out, "BRDA:%u,%zu,%u,", number_of(line), block, way);
			if (ways[0] || ways[1])
				fprintf(out, "%" PRIu64 "\n", ways[way]);
			else
				fputs("-\n", out);
		}
		block++;
	}
}

static void put_source(FILE *out, struct source source)
{
	const struct coverage_shares shares = lines_shares(source.first, source.end - source.first);

	fprintf(out, "TN:\nSF:%s\n", source.first->spots[0]->file);
	put_functions(out, source);
	for (const struct line *line = source.first; line < source.end; line++)
		if (line_branches(line).found)
			put_branches(out, line);
	fprintf(out, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", shares.branches.found,
		shares.branches.hit);
	for (const struct line *line = source.first; line < source.end; line++)
		fprintf(out, "DA:%u,%" PRIu64 "\n", number_of(line), line->runs);
	fprintf(out, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", shares.lines.found,
		shares.lines.hit);
}

void coverage_print(const struct coverage *coverage, FILE *out)
{
	struct lines lines = lines_gather(coverage);
	const struct line *const end = lines.at + lines.count;

	for (struct source source = { &lines, lines.at, lines.at }; source.end < end;
	     source.first = source.end) {
		while (source.end < end &&
		       !strcmp(source.end->spots[0]->file, source.first->spots[0]->file))
			source.end++;
		put_source(out, source);
	}
	lines_release(&lines);
}

int coverage_write(const struct coverage *coverage, const char *path)
{
	struct replacement whole = { .file.path = path };
	const int status = replacement_open(&whole);

	if (!status)
		coverage_print(coverage, whole.file.stream);
	return replacement_close(&whole, status);
}
