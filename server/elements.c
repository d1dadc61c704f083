/* The commands on a map's elements, one at a time and in batches. */
#include "server/maps.h"

/* A command with its map, and room for the elements that it works on. */
struct job {
	struct bpf_call *call;
	struct server *server;
	struct served_map *map;
	struct kelp_elements lot;
};

static long with_map(struct bpf_call *call, u32 fd, enum access access, size_t count,
		     int (*work)(struct job *))
{
	struct job job = { .call = call, .server = call->server, .map = map_for(call, fd, access) };
	int err;

	if (!job.map)
		return -errno;
	if (!elements_create(job.server, job.map, count, &job.lot))
		return -ENOMEM;
	err = work(&job);
	elements_release(&job.lot);
	return err;
}

static int take_key(const struct job *job)
{
	if (!job->lot.key_size && job->call->attr.key)
		return -EINVAL;
	return caller_read(job->call->caller, job->lot.keys, job->call->attr.key,
			   job->lot.key_size);
}

static int take_value(const struct job *job)
{
	return caller_read(job->call->caller, job->lot.values, job->call->attr.value,
			   job->lot.value_size);
}

static int give_value(const struct job *job)
{
	return caller_write(job->call->caller, job->call->attr.value, job->lot.values,
			    job->lot.value_size);
}

static int find(struct job *job)
{
	if (!lock_flag_suits(job->map, job->call->attr.flags))
		return -EINVAL;
	return take_key(job) ?: store_lookup(job->server, job->map, job->lot.keys, job->lot.values);
}

static int look_up(struct job *job)
{
	if (map_has_trait(job->map, MAP_OF_MEMBERS))
		return take_value(job) ?: find(job);
	return find(job) ?: give_value(job);
}

static int update(struct job *job)
{
	const int err = take_key(job) ?: take_value(job);

	return err ?: store_write(job->call, job->map, &job->lot, job->call->attr.flags);
}

static int delete(struct job *job)
{
	if (map_has_trait(job->map, MAP_POP))
		return -EINVAL;
	return take_key(job) ?: store_delete(job->server, job->map, job->lot.keys);
}

static bool is_plain_hash(const struct served_map *map)
{
	return kind_of_map(map)->storage == STORAGE_HASH &&
	       kind_of_map(map)->content == CONTENT_WRITABLE;
}

static int take(struct job *job)
{
	if (!map_has_trait(job->map, MAP_POP) && !is_plain_hash(job->map))
		return -KERNEL_ENOTSUPP;
	return find(job) ?: store_delete(job->server, job->map, job->lot.keys) ?: give_value(job);
}

static int next_key(struct job *job)
{
	const union bpf_attr *attr = &job->call->attr;
	u8 *key = job->lot.keys;

	return (attr->key ? take_key(job) : 0)					     ?:
		       walk_next(job->server, job->map, attr->key ? key : NULL, key) ?:
		       caller_write(job->call->caller, attr->next_key, key, job->lot.key_size);
}

long element_lookup(struct bpf_call *call)
{
	return with_map(call, call->attr.map_fd, MAY_READ, 1, look_up);
}

long element_update(struct bpf_call *call)
{
	return with_map(call, call->attr.map_fd, MAY_WRITE, 1, update);
}

long element_delete(struct bpf_call *call)
{
	return with_map(call, call->attr.map_fd, MAY_WRITE, 1, delete);
}

long element_take(struct bpf_call *call)
{
	return with_map(call, call->attr.map_fd, MAY_DO_ALL, 1, take);
}

long element_next_key(struct bpf_call *call)
{
	return with_map(call, call->attr.map_fd, MAY_READ, 1, next_key);
}

/* Linux has batches for arrays, hashes and tries of values or of maps, but not all for each. */
static int check_batch(const struct job *job)
{
	const struct map_kind *kind = kind_of_map(job->map);
	const u32 command = job->call->command;

	if ((kind->content != CONTENT_WRITABLE && kind->content != CONTENT_MAP) ||
	    (command == BPF_MAP_LOOKUP_AND_DELETE_BATCH && kind->storage != STORAGE_HASH) ||
	    (command == BPF_MAP_DELETE_BATCH && map_is_indexed(job->map)))
		return -KERNEL_ENOTSUPP;
	return lock_flag_suits(job->map, job->call->attr.batch.elem_flags) ? 0 : -EINVAL;
}

/* Moves the lot's keys, and unless it @is_keys_only its values, from element @first on. */
static int copy_lot(const struct job *job, enum copy_direction way, u64 first, bool is_keys_only)
{
	const struct caller *caller = job->call->caller;
	const __auto_type batch = &job->call->attr.batch;
	const struct kelp_elements *lot = &job->lot;

	if (!lot->count)
		return 0;
	if (!caller->copy(caller, way, lot->keys, batch->keys + first * lot->key_size,
			  lot->count * lot->key_size))
		return -EFAULT;
	return is_keys_only || caller->copy(caller, way, lot->values,
					    batch->values + first * lot->value_size,
					    lot->count * lot->value_size) ?
		       0 :
		       -EFAULT;
}

static int delete_lot(struct job *job)
{
	struct kelp_elements *lot = &job->lot;
	const size_t wanted = lot->count;
	int err = 0;

	for (lot->count = 0; !err && lot->count < wanted; lot->count += !err)
		err = store_delete(job->server, job->map,
				   (u8 *)lot->keys + lot->count * lot->key_size);
	return err;
}

static int change_batch(struct job *job)
{
	const bool deletes = job->call->command == BPF_MAP_DELETE_BATCH;
	const __auto_type batch = &job->call->attr.batch;
	const size_t room = job->lot.count;
	int err = check_batch(job);
	u32 done = 0;

	if (err)
		return err;
	while (!err && done < batch->count) {
		job->lot.count = MIN(room, batch->count - done);
		err = copy_lot(job, FROM_CALLER, done, deletes);
		if (err)
			break;
		err = deletes ? delete_lot(job) :
				store_write(job->call, job->map, &job->lot, batch->elem_flags);
		done += (u32)job->lot.count;
	}
	return ANSWER(job->call, batch.count, done) ?: err;
}

/* A batch's token is the low half of a cursor. In an array that is its last key, as in Linux. */
static int take_cursor(const struct job *job, u64 *cursor)
{
	const u64 address = job->call->attr.batch.in_batch;
	u32 token;

	*cursor = 0;
	if (!address)
		return 0;
	if (caller_read(job->call->caller, &token, address, sizeof(token)))
		return -EFAULT;
	*cursor = map_is_indexed(job->map) ? (u64)(token + 1) << 32 : token;
	return 0;
}

/* Linux tells of the end of a hash with the last element, and of any other after it. */
static int find_end(struct job *job, u64 cursor, bool is_short)
{
	int err;

	job->lot.count = 1;
	if (is_short || kind_of_map(job->map)->storage != STORAGE_HASH)
		return is_short ? -ENOENT : 0;
	err = store_read(job->server, job->map, &cursor, &job->lot);
	return err || job->lot.count ? err : -ENOENT;
}

static int read_batch(struct job *job)
{
	const bool deletes = job->call->command == BPF_MAP_LOOKUP_AND_DELETE_BATCH;
	const __auto_type batch = &job->call->attr.batch;
	const size_t room = job->lot.count;
	u32 done = 0, token;
	u64 cursor;
	int err = check_batch(job) ?: take_cursor(job, &cursor);

	if (err || !batch->count)
		return err;
	for (; !err && job->lot.count && done < batch->count; done += (u32)job->lot.count) {
		job->lot.count = MIN(room, batch->count - done);
		err = store_read(job->server, job->map, &cursor, &job->lot) ?:
			      copy_lot(job, TO_CALLER, done, false);
		if (!err && deletes)
			err = kelp_map_delete_batch(job->server->keeper, job->map->name.text,
						    &job->lot, NULL);
	}
	token = (u32)cursor;
	if (!err && done)
		err = caller_write(job->call->caller, batch->out_batch, &token, sizeof(token));
	err = err ?: ANSWER(job->call, batch.count, done);
	return err ?: find_end(job, cursor, done < batch->count);
}

long batch_lookup(struct bpf_call *call)
{
	return with_map(call, call->attr.batch.map_fd,
			call->command == BPF_MAP_LOOKUP_BATCH ? MAY_READ : MAY_DO_ALL,
			call->attr.batch.count, read_batch);
}

long batch_change(struct bpf_call *call)
{
	return with_map(call, call->attr.batch.map_fd, MAY_WRITE, call->attr.batch.count,
			change_batch);
}
