/* The operations behind engine_serve(), and the steps that they share. */
#pragma once

#include "base/error.h"
#include "engine/engine.h"
#include "verifier/verifier.h"

/* A request while it is served. */
struct call {
	struct engine *engine;
	const struct request *request;
	const struct request_args *args;
	const char *name; /* or NULL */
	struct reply *reply;
	struct kelp_error *error;
};

int serve_load(const struct call *call);
int serve_setting(const struct call *call);
int serve_helper(const struct call *call);
int serve_start(const struct call *call);
int serve_join(const struct call *call);
int serve_report(const struct call *call);

int serve_map_info(const struct call *call);
int serve_map_lookup(const struct call *call);
int serve_map_delete(const struct call *call);
int serve_map_write(const struct call *call);
int serve_map_read(const struct call *call);
int serve_map_find_each(const struct call *call);
int serve_map_delete_each(const struct call *call);
int serve_map_count(const struct call *call);
int serve_map_at(const struct call *call);
int serve_global_at(const struct call *call);
int serve_map_create(const struct call *call);
int serve_global(const struct call *call);
int serve_inventory(const struct call *call);

/* Of the map, or the global's map, that a request names. For none it is one that no map has. */
u32 index_of_named_map(const struct call *call);
u32 index_of_named_section(const struct call *call);

int serve_map_add(const struct call *call);
int serve_map_drop(const struct call *call);
int serve_map_test(const struct call *call);
int serve_test_run(const struct call *call);

int serve_tune(const struct call *call);
int serve_usage(const struct call *call);
int serve_heap_stats(const struct call *call);
int serve_class_stats(const struct call *call);
int serve_heap_snapshot(const struct call *call);

int serve_places(const struct call *call);
int serve_counts(const struct call *call);

/* Gives the instance an atlas of all that it can run, unless it has one. */
int engine_chart(struct engine *engine, struct kelp_error *error);

int serve_save(const struct call *call);
int serve_restore(const struct call *call);
int serve_mark(const struct call *call);
int serve_rewind(const struct call *call);
void mark_forget(struct engine *engine);

/* The steps from a loaded object to code, in order. */
void load_take_options(const struct call *call);
int load_choose_entry(const struct call *call);
int load_verify(struct engine *engine, struct verify_options options, struct kelp_error *error);
int load_create_instance(struct engine *engine, struct kelp_error *error);
struct jit_options load_jit_options(const struct engine *engine);
bool load_has_tiers(const struct engine *engine);
int load_start_cover(struct engine *engine, struct kelp_error *error);
int load_limit_memory(struct engine *engine, struct kelp_error *error);
