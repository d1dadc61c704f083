/* BTF: what callers load, and the kernel's, by whose ids they name its functions. */
#include <stdio.h>

#include "base/error.h"
#include "server/state.h"

enum { MAX_TYPES_BYTES = 16 << 20 };

struct parsing {
	struct types *types;
	const char *problem;
};

static int parse(void *arg)
{
	struct parsing *job = arg;
	struct types *types = job->types;

	job->problem = btf_parse(&types->btf, &types->arena, types->bytes, types->size);
	return job->problem ? -EINVAL : 0;
}

static void release(struct server *server UNUSED, struct asset *asset)
{
	struct types *types = (struct types *)asset;

	arena_release(&types->arena);
	free(types->bytes);
}

const struct asset_class types_class = { "anon_inode:btf", sizeof(struct types), NULL, release };

long types_load(struct bpf_call *call)
{
	const union bpf_attr *attr = &call->attr;
	const struct log log = { attr->btf_log_buf, attr->btf_log_size, attr->btf_log_level,
				 offsetof(union bpf_attr, btf_log_level) + sizeof(u32) };
	struct parsing job = { 0 };
	char words[256] = "";
	int err;

	if (attr->btf_size > MAX_TYPES_BYTES)
		return -E2BIG;
	if (!log_is_valid(log))
		return -EINVAL;
	job.types = asset_create(call->server, ASSET_TYPES);
	if (!job.types)
		return -errno;
	job.types->size = attr->btf_size;
	job.types->bytes = caller_fetch(call->caller, attr->btf, attr->btf_size);
	if (!job.types->bytes)
		return -errno;
	err = arena_try(&job.types->arena, parse, &job, NULL);
	if (job.problem)
		snprintf(words, sizeof(words), "damaged BTF: %s\n", job.problem);
	return log_write(call, log, words, err) ?:
		       asset_give(call->caller, &job.types->asset, MAY_READ, ANY_NUMBER);
}

static int read_kernel_types(struct types *types, const char *path)
{
	FILE *file = fopen(path, "re");
	struct parsing job = { types, NULL };
	int err;

	if (!file)
		return -errno;
	/* The file's size is not known, and only the pages that it fills are touched. */
	types->bytes = malloc(MAX_SOURCE_BYTES);
	if (types->bytes)
		types->size = (u32)fread(types->bytes, 1, MAX_SOURCE_BYTES, file);
	fclose(file);
	err = types->bytes ? arena_try(&types->arena, parse, &job, NULL) : -ENOMEM;
	free(types->bytes);
	types->bytes = NULL;
	return err;
}

const char *kernel_symbol(struct server *server, u32 id)
{
	const char *path = server->options.kernel_types;
	struct types *kernel = &server->kernel;
	const int err = kernel->btf.types.count ? 0 : read_kernel_types(kernel, path);
	const struct type *type;

	if (err) {
		server_say(server, err, "%s, which names the kernel's functions: %s", path,
			   strerror(-err));
		kernel->btf = (struct btf){ 0 };
	}
	type = id < kernel->btf.types.count ? &kernel->btf.types.at[id] : NULL;
	return type && (type->kind == BTF_KIND_FUNC || type->kind == BTF_KIND_VAR) ? type->name :
										     NULL;
}
