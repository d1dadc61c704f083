/*
 * Timers, by the machine's clock. Any program that has a timer's map can start it, but only one
 * with its callback can fire it, and that may have no handle at the time.
 */
#include "base/clock.h"
#include "server/programs.h"

static bool has_timers(const struct served_map *map)
{
	return shape_of_map(map)->timer_offset >= 0 ||
	       (map->record.inner.kind && map->record.inner.timer_offset >= 0);
}

void timers_note(struct server *server, const struct runner *runner, u64 due)
{
	list_for_each(program, &runner->linkage.programs)
		program->may_have_timers = program->sets_callbacks;
	if (due && (!server->next_timer || due < server->next_timer))
		server->next_timer = due;
}

static bool holds_timers(const struct server *server, const struct served_program *program)
{
	list_for_each(map, &program->maps)
		if (has_timers(map) && asset_is_held(server, &map->asset))
			return true;
	return false;
}

void timers_mark_programs(struct server *server)
{
	list_for_each(asset, &server->assets.of[ASSET_PROGRAM]) {
		const struct served_program *program = (struct served_program *)asset;

		if (server->next_timer && program->may_have_timers && holds_timers(server, program))
			asset_mark(server, asset);
	}
}

static void fire(struct server *server, struct served_program *program)
{
	struct runner *runner = runner_for(server, program);
	struct reply packet = { 0 };
	struct test_result result;

	if (runner)
		runner_step(server, runner, TEST_TIMERS, (struct span){ 0 }, &result, &packet);
	reply_release(&packet);
}

void timers_attend(struct server *server)
{
	const u64 due = server->next_timer;

	if (!due || due > monotonic_ns())
		return;
	server->next_timer = 0;
	list_for_each(asset, &server->assets.of[ASSET_PROGRAM])
		if (((struct served_program *)asset)->may_have_timers)
			fire(server, (struct served_program *)asset);
	/* It has fired since a handle told of it, or no program is left that can fire it. */
	if (server->next_timer == due)
		server->next_timer = monotonic_ns() + NS_PER_MS;
}
