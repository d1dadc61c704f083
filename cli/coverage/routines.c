#include "cli/coverage/routines.h"

#include <search.h>
#include <stdlib.h>

#include "cli/report.h"

/* As in FNV-1a. */
static u64 mix(u64 digest, u32 number)
{
	return (digest ^ number) * 0x100000001b3;
}

static u64 mix_text(u64 digest, const char *text)
{
	for (; *text; text++)
		digest = mix(digest, (u8)*text);
	return digest;
}

/* Objects reach one header by different paths, so "." and ".." go. */
static char *plain_path(const char *path)
{
	char *plain = must_resize(NULL, strlen(path) + 2, 1), *end = plain, *floor;

	if (*path == '/')
		*end++ = '/';
	for (floor = end; *path; path += strspn(path, "/")) {
		const size_t len = strcspn(path, "/");
		const bool goes_up = len == 2 && !strncmp(path, "..", len);

		if (goes_up && end > floor) {
			char *slash = memrchr(floor, '/', end - 1 - floor);

			end = slash ? slash + 1 : floor;
		} else if (len > (*path == '.')) {
			end = stpcpy(mempcpy(end, path, len), "/");
			floor = goes_up ? end : floor;
		}
		path += len;
	}
	end[end > plain ? -1 : 0] = '\0';
	return plain;
}

static struct routine *make_routine(const struct kelp_place *places, size_t count, u32 type)
{
	const size_t size = sizeof(struct routine) + count * sizeof(struct spot);
	struct routine *routine = must_resize(NULL, size, 1);
	u64 digest = mix_text(type, places->function);

	*routine = (struct routine){ .name = must_copy(places->function),
				     .type = type,
				     .count = count };
	for (size_t i = 0; i < count; i++) {
		const struct kelp_place *place = &places[i];
		struct spot *spot = &routine->spots[i];

		*spot = (struct spot){
			.routine = routine,
			.file = i && place->file == place[-1].file ? spot[-1].file :
								     plain_path(place->file),
			.text = i && place->text == place[-1].text ? spot[-1].text :
								     must_copy(place->text),
			.offset = place->instruction - places->instruction,
			.size = place->size,
			.line = place->line,
			.column = place->column,
			.flags = place->flags,
		};
		digest = mix(mix(mix(mix(digest, spot->size), spot->line), spot->column),
			     spot->flags);
		if (spot->line)
			digest = mix_text(digest, spot->file);
	}
	/* Without lines, only its object's name tells it from another of the same outline. */
	routine->digest = routine_last_line(routine) ? digest : mix_text(digest, places->file);
	return routine;
}

static void free_routine(void *item)
{
	struct routine *routine = item;

	for (size_t i = routine->count; i--;) {
		const struct spot *spot = &routine->spots[i];

		if (!i || spot->file != spot[-1].file)
			free(spot->file);
		if (!i || spot->text != spot[-1].text)
			free(spot->text);
		free(spot->verdicts);
	}
	free(routine->name);
	free(routine);
}

static int by_digest(const void *first, const void *second)
{
	const struct routine *a = first, *b = second;

	return ORDER(a->digest, b->digest) ?: ORDER(a->count, b->count) ?: ORDER(a->type, b->type);
}

/* Takes the @routine, and gives the one that stands for it. */
static struct routine *adopt(struct coverage *coverage, struct routine *routine)
{
	struct routine **known =
		(struct routine **)tsearch(routine, &coverage->by_digest, by_digest);

	if (!known)
		exit(report_usage("out of memory"));
	if (*known != routine) {
		free_routine(routine);
		return *known;
	}
	coverage->routines = (struct routine **)must_resize((void *)coverage->routines,
							    coverage->count + 1, sizeof(void *));
	return coverage->routines[coverage->count++] = routine;
}

static void add_count(struct spot *spot, const struct kelp_count *count)
{
	if (count->kind < KELP_COUNT_VERDICTS) {
		spot->counts[count->kind] += count->count;
		return;
	}
	if (!spot->verdicts)
		spot->verdicts = must_zero(KELP_MAX_OUTCOMES, sizeof(u64));
	spot->verdicts[count->kind - KELP_COUNT_VERDICTS] += count->count;
}

int coverage_add(struct coverage *coverage, struct kelp *kelp)
{
	const struct kelp_place *places;
	const struct kelp_count *counts;
	size_t place_count, taken;
	struct spot **spots;

	if (kelp_get_places(kelp, &places, &place_count) || kelp_take_counts(kelp, &counts, &taken))
		return report_error(kelp_last_error(kelp));
	spots = (struct spot **)must_resize(NULL, place_count, sizeof(void *));
	for (size_t at = 0, end; at < place_count;) {
		struct routine *routine;

		for (end = at + 1; end < place_count; end++)
			if (places[end].flags & KELP_PLACE_BEGINS_FUNCTION)
				break;
		routine = adopt(coverage,
				make_routine(&places[at], end - at, kelp_get_info(kelp)->type));
		for_each_spot(spot, routine)
			spots[at++] = spot;
	}
	for (size_t i = 0; i < taken; i++)
		add_count(spots[counts[i].place], &counts[i]);
	free((void *)spots);
	return STATUS_DONE;
}

void coverage_release(struct coverage *coverage)
{
	tdestroy(coverage->by_digest, free_routine);
	free((void *)coverage->routines);
	*coverage = (struct coverage){ 0 };
}

const struct spot *routine_last_line(const struct routine *routine)
{
	const struct spot *last = NULL;

	for_each_spot(spot, routine)
		if (spot->line && (!last || !(last->flags & KELP_PLACE_RETURNS)))
			last = spot;
	return last;
}
