#include "api/sharing.h"

#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "runtime/maps/impl.h"
#include "sandbox/host/memory_file.h"

static void circle_release(struct circle *circle)
{
	if (!circle || atomic_fetch_sub(&circle->holders, 1) > 1)
		return;
	commons_destroy(circle->commons);
	if (circle->fd >= 0)
		close(circle->fd);
	free(circle);
}

static int found_circle(struct family *family, const struct kelp_options *options,
			struct kelp_error *error)
{
	struct circle *circle = family->circle = malloc(sizeof(*circle));

	if (!circle)
		return error_no_memory(error);
	*circle = (struct circle){ .holders = 1, .cpus = MAX(options->cpus, 1), .fd = -1 };
	if (getrandom(circle->secret, sizeof(circle->secret), 0) < 0)
		return error_errno(error, "cannot seed the hash maps");
	if (!(options->flags & KELP_IN_PROCESS)) {
		circle->fd = memory_file_sealed("kelp-maps", COMMONS_FILE_BYTES, error);
		return MIN(circle->fd, 0);
	}
	circle->commons = commons_create();
	return circle->commons ? 0 : error_no_memory(error);
}

static int enter_circle(struct family *family, struct circle *circle,
			const struct kelp_options *options, struct kelp_error *error)
{
	if (!circle)
		return error_input(error, "the handle in share_with keeps its maps to itself: open "
					  "it with KELP_SHARE_MAPS, or for several CPUs");
	if (!circle->commons != !(options->flags & KELP_IN_PROCESS))
		return error_input(error,
				   "a sandboxed handle and one in process cannot share maps, "
				   "since the host must not trust a worker's memory");
	if (options->cpus && options->cpus != circle->cpus)
		return error_input(error,
				   "the handle in share_with was opened for %u CPU%s, not %u",
				   circle->cpus, circle->cpus == 1 ? "" : "s", options->cpus);
	atomic_fetch_add(&circle->holders, 1);
	family->circle = circle;
	return 0;
}

static void *keep(struct family *family, const void *bytes, size_t size)
{
	return bytes ? memcpy(arena_alloc(&family->arena, 1, MAX(size, 1)), bytes, size) : NULL;
}

static const char *keep_name(struct family *family, const char *name)
{
	return keep(family, name, name ? strlen(name) + 1 : 0);
}

/* Makes the family's source and options point at copies. */
static int keep_recipe(void *given)
{
	struct family *family = given;
	struct kelp_options *options = &family->options;
	struct source *source = &family->source;
	struct kelp_setting *settings =
		keep(family, options->settings, options->setting_count * sizeof(*settings));
	struct kelp_helper *helpers =
		keep(family, options->helpers, options->helper_count * sizeof(*helpers));

	for (u32 i = 0; i < options->setting_count; i++) {
		settings[i].name = keep_name(family, settings[i].name);
		settings[i].value = keep(family, settings[i].value, settings[i].size);
	}
	for (u32 i = 0; helpers && i < options->helper_count; i++)
		helpers[i].name = keep_name(family, helpers[i].name);
	options->settings = settings;
	options->helpers = helpers;
	options->program = keep_name(family, options->program);
	options->btf = keep(family, options->btf, options->btf_size);
	options->spare = NULL;
	options->share_with = NULL;
	source->name = keep_name(family, source->name);
	source->bytes.bytes = keep(family, source->bytes.bytes, source->bytes.size);
	source->owned = NULL;
	return 0;
}

static bool take_cpu(struct sharing *sharing, u32 cpu)
{
	sharing->cpu = cpu;
	return !(atomic_fetch_or(&sharing->family->cpus_taken[cpu / 64], BIT(cpu % 64)) &
		 BIT(cpu % 64));
}

int sharing_open(struct sharing *sharing, const struct sharing *host, const struct source *source,
		 const struct kelp_options *options, struct span image, struct kelp_error *error)
{
	struct family *family;
	int err;

	if (!host && options->cpus <= 1 && !(options->flags & KELP_SHARE_MAPS))
		return 0;
	family = sharing->family = malloc(sizeof(*family));
	if (!family)
		return error_no_memory(error);
	*family = (struct family){
		.holders = 1, .options = *options, .source = *source, .image = image
	};
	err = host ? enter_circle(family, circle_of(host), options, error) :
		     found_circle(family, options, error);
	if (err)
		return err;
	family->program = atomic_fetch_add(&family->circle->programs_made, 1) + 1;
	family->identity = hash_bytes(0, source->bytes.bytes ?: "", source->bytes.size);
	sharing->sponsor = host ? host->family->program : 0;
	take_cpu(sharing, host ? host->cpu : 0);
	return family->circle->cpus > 1 ? arena_try(&family->arena, keep_recipe, family, error) : 0;
}

int sharing_clone(struct sharing *sharing, const struct sharing *original, struct kelp_error *error)
{
	struct family *family = original->family;

	if (!family || family->circle->cpus == 1)
		return error_input(error,
				   "the handle was opened for one CPU: set the option cpus to "
				   "the number of handles that will share its state");
	*sharing = (struct sharing){ .family = family, .sponsor = family->program };
	for (u32 cpu = 0; cpu < family->circle->cpus; cpu++) {
		if (take_cpu(sharing, cpu)) {
			atomic_fetch_add(&family->holders, 1);
			return 0;
		}
	}
	sharing->family = NULL;
	return error_limit(error, "the handle was opened for %u CPUs, and all of them are in use",
			   family->circle->cpus);
}

void sharing_close(struct sharing *sharing)
{
	struct family *family = sharing->family;

	if (!family)
		return;
	atomic_fetch_and(&family->cpus_taken[sharing->cpu / 64], ~BIT(sharing->cpu % 64));
	if (atomic_fetch_sub(&family->holders, 1) > 1)
		return;
	circle_release(family->circle);
	arena_release(&family->arena);
	free(family);
}

struct membership sharing_membership(const struct sharing *sharing)
{
	const struct family *family = sharing->family;
	struct membership is = { .cpus = family->circle->cpus,
				 .cpu = sharing->cpu,
				 .program = family->program,
				 .sponsor = sharing->sponsor,
				 .identity = family->identity };

	memcpy(is.secret, family->circle->secret, sizeof(is.secret));
	return is;
}
