/* Saved state: a part from each handle's engine, which the host does not look into. */
#include <stdlib.h>

#include "api/draft.h"
#include "api/envelope.h"
#include "api/turn.h"
#include "engine/saved/words.h"

struct group {
	struct kelp *const *handles;
	size_t count;
	struct kelp_error *error; /* the first handle's */
};

static int save_or_restore(const struct group *group, size_t index, struct request *request,
			   struct reply *reply)
{
	struct kelp *kelp = group->handles[index];
	int err;

	TAKE_TURN(kelp);
	for (size_t i = 0; i < index; i++)
		if (kelp->sharing.family &&
		    kelp->sharing.family == group->handles[i]->sharing.family)
			request->args.mode = SCOPE_OWN;
	err = handle_ask(kelp, request);
	SWAP(*reply, kelp->reply);
	return err ?: reply->size % sizeof(u64) ? handle_distrust(kelp) : 0;
}

/* Release the @reply either way. */
static int ask(const struct group *group, size_t index, struct request request, struct reply *reply)
{
	const int err = save_or_restore(group, index, &request, reply);

	if (err && index)
		*group->error = *kelp_last_error(group->handles[index]);
	return err;
}

static int make_parts(const struct group *group, struct parts *parts)
{
	*parts = (struct parts){ calloc(group->count, sizeof(*parts->at)), group->count };
	return parts->at ? 0 : error_no_memory(group->error);
}

/* Release the @parts either way. */
static int collect(const struct group *group, struct parts *parts)
{
	const struct request request = { .args.op = REQUEST_SAVE, .reply_limit = KELP_MAX_SAVED };
	int err = make_parts(group, parts);

	for (size_t i = 0; !err && i < group->count; i++) {
		struct reply reply = { 0 };

		err = ask(group, i, request, &reply);
		parts->at[i] = (struct span){ reply.bytes, reply.size };
		if (!err && envelope_size(*parts) > KELP_MAX_SAVED)
			err = refuse_saved_size(group->error);
	}
	return err;
}

static void release_collected(struct parts parts)
{
	for (size_t i = 0; parts.at && i < parts.count; i++)
		free((void *)parts.at[i].bytes);
	free(parts.at);
}

/* Begins a call on the @handles. With none, there is nowhere to say why it fails. */
#define TAKE_GROUP(handles, count) \
	if (!(count))              \
		return -EINVAL;    \
	TAKE_TURN((handles)[0]);   \
	const struct group group = { handles, count, &(handles)[0]->error }

static int write_file(struct parts parts, const char *path, struct kelp_error *error)
{
	struct draft draft;
	const int err = draft_open(&draft, path, error);

	if (err)
		return err;
	envelope_write(parts, draft.file);
	return draft_close(&draft, error);
}

int kelp_save_all(struct kelp *const *handles, size_t count, const char *path)
{
	TAKE_GROUP(handles, count);
	struct parts parts;
	const int err = collect(&group, &parts) ?: write_file(parts, path, group.error);

	release_collected(parts);
	return err;
}

int kelp_save(struct kelp *kelp, const char *path)
{
	return kelp_save_all(&kelp, 1, path);
}

/* A memory stream ends its bytes with a NUL, as every struct kelp_buffer has one. */
static int write_bytes(struct parts parts, struct kelp_buffer *state, struct kelp_error *error)
{
	const size_t size = envelope_size(parts);
	char *bytes = malloc(size + 1);
	FILE *out = bytes ? fmemopen(bytes, size + 1, "w") : NULL;

	if (!out) {
		free(bytes);
		return error_no_memory(error);
	}
	envelope_write(parts, out);
	fclose(out);
	*state = (struct kelp_buffer){ bytes, size };
	return 0;
}

int kelp_save_bytes(struct kelp *const *handles, size_t count, struct kelp_buffer *state)
{
	*state = (struct kelp_buffer){ 0 };
	TAKE_GROUP(handles, count);
	struct parts parts;
	const int err = collect(&group, &parts) ?: write_bytes(parts, state, group.error);

	release_collected(parts);
	return err;
}

/* Counts the handles whose old state is no longer whole. */
static int hand_out(const struct group *group, struct parts parts, bool is_undoing, size_t *changed)
{
	int err = 0;

	for (size_t i = 0; !err && i < parts.count; i++) {
		const struct request request = {
			.args = { .op = REQUEST_RESTORE, .count = is_undoing }, .data = parts.at[i]
		};
		struct reply reply = { 0 };

		err = ask(group, i, request, &reply);
		*changed += !err || reply.count;
		reply_release(&reply);
	}
	return err;
}

/* An engine finds some faults only as it fills itself, so the old state is kept at hand. */
static int replace_state(const struct group *group, struct parts parts)
{
	struct kelp_error cause;
	struct parts old;
	size_t changed = 0;
	const int err = collect(group, &old) ?: hand_out(group, parts, false, &changed);

	if (err && changed) {
		cause = *group->error;
		hand_out(group, (struct parts){ old.at, changed }, true, &(size_t){ 0 });
		*group->error = cause;
	}
	release_collected(old);
	return err;
}

/* The @file is aligned. */
static int restore(const struct group *group, struct span file)
{
	struct parts parts;
	const int err = make_parts(group, &parts)			 ?:
				envelope_open(file, parts, group->error) ?:
				replace_state(group, parts);

	free(parts.at);
	return err;
}

int kelp_restore_bytes(struct kelp *const *handles, size_t count, const void *bytes, size_t size)
{
	TAKE_GROUP(handles, count);
	struct reply copy = { 0 };
	int err;

	if (size > KELP_MAX_SAVED)
		return refuse_saved_size(group.error);
	if (!((uintptr_t)bytes % sizeof(u64)))
		return restore(&group, (struct span){ bytes, size });
	err = reply_add(&copy, bytes, size, group.error) ?:
		      restore(&group, (struct span){ copy.bytes, size });
	reply_release(&copy);
	return err;
}

/* It may be a pipe, so its size is not asked for. What starts wrongly is not read to its end. */
static int read_file(FILE *file, struct reply *state, struct kelp_error *error)
{
	int err = 0;

	while (!err && !feof(file)) {
		const size_t wanted = MIN(BULK_BYTES, KELP_MAX_SAVED - state->size);
		u8 *room = reply_extend(state, wanted);

		if (!room)
			return error_no_memory(error);
		if (wanted)
			state->size -= wanted - fread(room, 1, wanted, file);
		else if (getc(file) != EOF)
			return refuse_saved_size(error);
		if (ferror(file))
			return error_errno(error, "cannot read it");
		err = envelope_check_start((struct span){ state->bytes, state->size }, error);
	}
	return err;
}

int kelp_restore_all(struct kelp *const *handles, size_t count, const char *path)
{
	TAKE_GROUP(handles, count);
	FILE *file = fopen(path, "re");
	struct reply state = { 0 };
	struct kelp_error cause;
	int err;

	if (!file)
		return error_errno(group.error, "%s", path);
	err = read_file(file, &state, group.error);
	fclose(file);
	err = err ?: restore(&group, (struct span){ state.bytes, state.size });
	reply_release(&state);
	if (!err || handle_check(handles[0]))
		return err;
	cause = *group.error;
	return error_set(group.error, cause.kind, err, "%s: %s", path, cause.message);
}

int kelp_restore(struct kelp *kelp, const char *path)
{
	return kelp_restore_all(&kelp, 1, path);
}

int kelp_mark(struct kelp *kelp)
{
	TAKE_TURN(kelp);
	return handle_ask(kelp, &(struct request){ .args.op = REQUEST_MARK });
}

int kelp_rewind(struct kelp *kelp)
{
	TAKE_TURN(kelp);
	return handle_ask(kelp, &(struct request){ .args.op = REQUEST_REWIND });
}
