/*
 * Handing one handle's maps and globals on to another.
 *
 * A worker cannot make code once it runs, so a new program means a new engine.
 * Everything goes through the host's ordinary calls, and neither engine has to
 * trust the other. A rehearsal finds what would be lost before anything is copied.
 *
 * Only state is handed on. A global, an element of an array or a slot that is
 * still as the old handle was opened is none, so the next handle keeps its own.
 * What the two handles share is not even counted.
 *
 * The heap, flows and timers are out of a host's reach, and need a handover (engine/handover.h).
 */
#include <stdlib.h>

#include "api/inventory.h"
#include "api/turn.h"
#include "bytecode/abi/map_kinds.h"

struct transfer {
	struct kelp *next, *old;
	struct inventory had, has;		    /* of old and of next */
	struct initial_slots old_slots, next_slots; /* of the map that is being copied */
	bool is_rehearsal;
	bool hands_over;
	char hindrance[160]; /* to a handover that is wanted, or empty */
	FILE *losses;
};

static const char *const role_names[] = {
	[HOLDING_MAP] = "map",	     [HOLDING_GLOBAL] = "global", [HOLDING_PROGRAM] = "program",
	[HOLDING_FLOWS] = "program", [HOLDING_TIMERS] = "map",	  [HOLDING_MEMBERS] = "map"
};

/* Failures are all reported on the next handle. */
static int from_old(struct transfer *transfer, int err)
{
	const struct kelp_error *cause = &transfer->old->error;

	return err ? error_set(&transfer->next->error, cause->kind, err, "the old handle: %s",
			       cause->message) :
		     0;
}

static void note_loss(const struct transfer *transfer, const struct holding *holding,
		      const char *why)
{
	if (transfer->is_rehearsal)
		fprintf(transfer->losses, "%s '%s': %s\n", role_names[holding->role], holding->name,
			why);
}

static const struct holding *find_namesake(const struct inventory *inventory, u32 role,
					   const char *name)
{
	for (size_t i = 0; i < inventory->count; i++)
		if (inventory->at[i].role == role && !strcmp(inventory->at[i].name, name))
			return &inventory->at[i];
	return NULL;
}

static const char *find_misfit(const struct holding *from, const struct holding *to)
{
	if (!to)
		return "the new program has none of that name that can be written";
	if (from->kind != to->kind || from->key_size != to->key_size ||
	    from->value_size != to->value_size)
		return "its kind or size has changed";
	if (from->layout && to->layout && from->layout != to->layout)
		return "its type has changed";
	if (from->role == HOLDING_GLOBAL)
		return NULL;
	return MAX(from->used, from->room) > to->max_entries ?
		       "the new one is too small for its elements" :
		       NULL;
}

static int copy_global(struct transfer *transfer, const struct holding *global, void *value)
{
	return from_old(transfer, kelp_global_get(transfer->old, global->name, value, global->value_size)) ?:
		       kelp_global_set(transfer->next, global->name, value, global->value_size);
}

/* The role of what the map's values name, or HOLDING_ROLES if they are plain. */
static enum holding_role slot_role(const struct holding *map)
{
	if (map_kind_has(map->kind, MAP_OF_PROGRAMS))
		return HOLDING_PROGRAM;
	return map_kind(map->kind)->content == CONTENT_MAP ? HOLDING_MAP : HOLDING_ROLES;
}

static const struct holding *find_successor(const struct transfer *transfer, u32 role, u32 index)
{
	for (size_t i = 0; i < transfer->had.count; i++)
		if (transfer->had.at[i].role == role && transfer->had.at[i].index == index)
			return find_namesake(&transfer->has, role, transfer->had.at[i].name);
	return NULL;
}

static bool is_initial(const struct initial_slots *slots, const struct holding *map,
		       const void *key, u32 index)
{
	struct map_slot slot = { .target = index };

	if (map->key_size != sizeof(slot.key))
		return false;
	memcpy(&slot.key, key, sizeof(slot.key));
	return initial_slots_have(slots, slot);
}

static int read_slot(struct kelp *kelp, const struct holding *map, const void *key, u32 *index)
{
	return kelp_map_lookup(kelp, map->name, key, map->key_size, index, sizeof(*index));
}

/* A slot follows its target's name, unless the host has filled it in the next handle too. */
static int copy_slot(struct transfer *transfer, const struct holding *map, const void *key,
		     u32 index)
{
	const struct holding *target = find_successor(transfer, slot_role(map), index);
	int err;

	if (is_initial(&transfer->old_slots, map, key, index))
		return 0;
	err = read_slot(transfer->next, map, key, &index);
	if (err && err != -ENOENT)
		return err;
	if (!err && !is_initial(&transfer->next_slots, map, key, index)) {
		if (target && target->index != index)
			note_loss(transfer, map,
				  "the new program has something else in one of its slots");
		return 0;
	}
	if (!target)
		note_loss(transfer, map, "the new program lacks what one of its slots holds");
	if (!target || transfer->is_rehearsal)
		return 0;
	return kelp_map_update(transfer->next, map->name, key, map->key_size, &target->index,
			       sizeof(index));
}

/* An initial slot that the host has emptied stays empty. */
static int copy_vacancy(struct transfer *transfer, const struct holding *map, u32 key)
{
	u32 index;
	int err = read_slot(transfer->old, map, &key, &index);

	if (err != -ENOENT)
		return from_old(transfer, err);
	err = read_slot(transfer->next, map, &key, &index);
	if (!err && is_initial(&transfer->next_slots, map, &key, index))
		return kelp_map_delete(transfer->next, map->name, &key, sizeof(key));
	return err == -ENOENT ? 0 : err;
}

static void drop_zeros(struct kelp_elements *lot)
{
	const size_t key_size = lot->key_size, value_size = lot->value_size;
	u8 *keys = lot->keys, *values = lot->values;
	size_t kept = 0;

	for (size_t i = 0; i < lot->count; i++) {
		if (bytes_are_zero(values + i * value_size, value_size))
			continue;
		memmove(keys + kept * key_size, keys + i * key_size, key_size);
		memmove(values + kept++ * value_size, values + i * value_size, value_size);
	}
	lot->count = kept;
}

static int copy_lot(struct transfer *transfer, const struct holding *map, struct kelp_elements lot)
{
	int err = 0;

	if (map->is_array)
		drop_zeros(&lot);
	if (slot_role(map) == HOLDING_ROLES)
		return kelp_map_write(transfer->next, map->name, &lot, KELP_UPDATE_ANY);
	if (map->value_size != sizeof(u32))
		return from_old(transfer, handle_distrust(transfer->old));
	for (size_t i = 0; !err && i < lot.count; i++)
		err = copy_slot(transfer, map, (u8 *)lot.keys + i * lot.key_size,
				((u32 *)lot.values)[i]);
	return err;
}

/* @room holds @most elements. */
static int copy_elements(struct transfer *transfer, const struct holding *map, u8 *room,
			 size_t most)
{
	struct kelp_elements lot = { room + most * map->value_size, room, map->key_size,
				     map->value_size, 0 };
	u64 cursor = 0;
	int err = 0;

	/* Other CPUs may add to a shared map meanwhile, and take from it. */
	for (size_t left = map->lot && !map->is_array ? map->max_entries : map->used; !err && left;
	     left -= lot.count) {
		lot.count = MIN(left, most);
		err = from_old(transfer, kelp_map_read(transfer->old, map->name, &cursor, &lot));
		if (!err && !lot.count)
			return map->lot ? 0 : from_old(transfer, handle_distrust(transfer->old));
		err = err ?: copy_lot(transfer, map, lot);
	}
	return err;
}

static int copy(struct transfer *transfer, const struct holding *holding)
{
	const size_t stride = (size_t)holding->key_size + holding->value_size + 1;
	const size_t most = MIN(holding->used, BULK_BYTES / stride) + 1;
	u8 *room = malloc(most * stride);
	int err;

	if (!room)
		return error_no_memory(&transfer->next->error);
	err = holding->role == HOLDING_GLOBAL ? copy_global(transfer, holding, room) :
						copy_elements(transfer, holding, room, most);
	free(room);
	return err;
}

static int copy_slots(struct transfer *transfer, const struct holding *map)
{
	struct initial_slots *had = &transfer->old_slots, *has = &transfer->next_slots;
	const bool may_vacate = !transfer->is_rehearsal && map->key_size == sizeof(u32);
	int err = from_old(transfer, inventory_fetch_slots(transfer->old, map->name, had));

	err = err ?: inventory_fetch_slots(transfer->next, map->name, has);
	err = err ?: copy(transfer, map);
	for (size_t i = 0; !err && may_vacate && i < had->count; i++)
		err = copy_vacancy(transfer, map, had->at[i].key);
	free(had->at);
	free(has->at);
	*had = *has = (struct initial_slots){ 0 };
	return err;
}

static int hand_on(struct transfer *transfer, const struct holding *from)
{
	const char *misfit;

	if (from->is_handed_over && transfer->hands_over)
		return 0;
	if (from->role == HOLDING_FLOWS)
		note_loss(transfer, from, "it has flows in progress, which kelp_flush() would end");
	if (from->role == HOLDING_TIMERS)
		note_loss(transfer, from,
			  "its timers run the old code, so the copies are not initialised");
	if (from->role == HOLDING_MEMBERS)
		note_loss(transfer, from,
			  "a Bloom filter cannot be read, so the new one starts empty");
	if ((from->role != HOLDING_MAP && from->role != HOLDING_GLOBAL) || from->is_uncounted)
		return 0;
	misfit = find_misfit(from, find_namesake(&transfer->has, from->role, from->name));
	if (misfit && from->used)
		note_loss(transfer, from, misfit);
	else if (from->has_references)
		note_loss(transfer, from, "its references and kelp_value members become nil");
	if (misfit)
		return 0;
	if (from->role == HOLDING_MAP && slot_role(from) != HOLDING_ROLES)
		return copy_slots(transfer, from);
	return !transfer->is_rehearsal && (from->used || from->is_assigned) ? copy(transfer, from) :
									      0;
}

static int hand_all_on(struct transfer *transfer)
{
	int err = 0;

	for (size_t i = 0; !err && i < transfer->had.count; i++)
		err = hand_on(transfer, &transfer->had.at[i]);
	return err;
}

/* Nothing depends on how much the next handle holds. */
static int survey_next(struct transfer *transfer)
{
	u64 all[BITSET_WORDS(MAX_LOTS)];

	return inventory_fetch_state(transfer->next, memset(all, 0xff, sizeof(all)),
				     &transfer->has);
}

static int survey_old(struct transfer *transfer)
{
	const struct circle *circle = circle_of(&transfer->old->sharing);
	const bool are_sharing = circle && circle == circle_of(&transfer->next->sharing);
	u64 common[BITSET_WORDS(MAX_LOTS)] = { 0 };

	for (size_t i = 0; i < transfer->has.count; i++)
		if (transfer->has.at[i].lot)
			bitset_add(common, transfer->has.at[i].lot - 1);
	return from_old(transfer, inventory_fetch_state(transfer->old, are_sharing ? common : NULL,
							&transfer->had));
}

/* One that the new program has no place for shows up as a loss later. */
static int make_inner_maps(struct transfer *transfer)
{
	struct kelp *next = transfer->next;
	bool has_made = false;

	for (size_t i = 0; i < transfer->had.count; i++) {
		const struct holding *map = &transfer->had.at[i];
		const bool is_missing = *map->outer && !map->is_uncounted;
		const int index = is_missing ? kelp_map_create(next, map->outer, map->name) : -1;

		if (is_missing && index < 0 && next->error.kind == KELP_ERROR_SYSTEM)
			return index;
		has_made |= index >= 0;
	}
	return has_made ? survey_next(transfer) : 0;
}

static bool wants_handover(const struct inventory *had)
{
	for (const struct holding *holding = had->at; holding < had->at + had->count; holding++)
		if (holding->is_handed_over &&
		    (holding->has_references || holding->role != HOLDING_MAP))
			return true;
	return false;
}

static void give_up_handover(struct transfer *transfer, const char *why)
{
	snprintf(transfer->hindrance, sizeof(transfer->hindrance), "%.*s",
		 (int)sizeof(transfer->hindrance) - 1, why);
	transfer->hands_over = false;
}

static int plan_handover(struct transfer *transfer)
{
	const struct request request = { .args.op = REQUEST_KINSHIP };
	const struct reply *of_old = &transfer->old->reply, *of_next = &transfer->next->reply;
	int err;

	if (!wants_handover(&transfer->had))
		return 0;
	err = from_old(transfer, handle_ask(transfer->old, &request)) ?:
		      handle_ask(transfer->next, &request);
	transfer->hands_over = !err && of_old->count == of_next->count;
	if (transfer->hands_over && !of_next->cursor)
		give_up_handover(transfer, "it already has objects, flows or timers of its own");
	return err;
}

/* Only the system's failures are errors. Any other makes losses of what would have been handed. */
static int hand_over(struct transfer *transfer)
{
	const struct request give = { .args.op = REQUEST_HAND_OVER, .reply_limit = KELP_MAX_SAVED };
	struct request take = { .args.op = REQUEST_TAKE_ON };
	struct kelp *old = transfer->old, *next = transfer->next;
	int err = from_old(transfer, handle_ask(old, &give));

	take.data = (struct span){ old->reply.bytes, old->reply.size };
	err = err ?: handle_ask(next, &take);
	reply_release(&old->reply);
	if (!err || next->error.kind == KELP_ERROR_SYSTEM)
		return err;
	give_up_handover(
		transfer,
		err == -EBADMSG ?
			"a flow or a timer holds what its constants, sizes or options rule out" :
			next->error.message);
	return 0;
}

/* Fails if there are any, unless they @are_accepted. */
static int list_losses(struct transfer *transfer, struct reply *losses, bool are_accepted)
{
	struct kelp_error *error = &transfer->next->error;
	struct reply_stream stream;
	int err;

	reply_clear(losses);
	transfer->losses = reply_stream_open(&stream, losses);
	if (!transfer->losses)
		return error_no_memory(error);
	if (*transfer->hindrance)
		fprintf(transfer->losses,
			"the new handle cannot keep the heap, flows and timers: %s\n",
			transfer->hindrance);
	transfer->is_rehearsal = true;
	err = reply_stream_close(&stream, hand_all_on(transfer), error) ?:
		      reply_add(losses, "", 1, error);
	transfer->is_rehearsal = false;
	if (err || are_accepted || losses->size == 1)
		return err;
	return error_set(error, KELP_ERROR_INPUT, -ENOTEMPTY, "taking over would lose:\n%.*s",
			 (int)losses->size - 2, losses->bytes);
}

static int transfer_all(struct transfer *transfer, struct reply *losses, bool are_accepted)
{
	int err = survey_next(transfer) ?: survey_old(transfer) ?: make_inner_maps(transfer);

	err = err ?: plan_handover(transfer) ?: list_losses(transfer, losses, are_accepted);
	if (!err && transfer->hands_over) {
		err = hand_over(transfer);
		if (!err && !transfer->hands_over)
			err = list_losses(transfer, losses, are_accepted);
	}
	return err ?: hand_all_on(transfer);
}

static int take_over(struct kelp *next, struct kelp *old, struct kelp_buffer *losses)
{
	struct transfer transfer = { .next = next, .old = old };
	struct reply text = { 0 };
	int err = handle_check(next);

	if (!err && next == old)
		err = error_input(&next->error, "a handle cannot take over from itself");
	err = err ?: transfer_all(&transfer, &text, losses);
	if (losses && !err)
		*losses = (struct kelp_buffer){ (char *)text.bytes, text.size - 1 };
	else
		reply_release(&text);
	free(transfer.had.at);
	free(transfer.has.at);
	return err;
}

int kelp_take_over(struct kelp *next, struct kelp *old, struct kelp_buffer *losses)
{
	if (losses)
		*losses = (struct kelp_buffer){ 0 };
	TAKE_TURN(next);
	TURN(of_old, old, false);

	if (of_old.is_refused)
		return error_set(&next->error, KELP_ERROR_INPUT, -EBUSY, "the old handle: %s",
				 kelp_last_error(old)->message);
	return take_over(next, old, losses);
}
