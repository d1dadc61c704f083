/* The files of --maps, on their way through the library's loader. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/maps/maps.h"
#include "cli/report.h"

int maps_describe(struct maps *maps, const struct maps *earlier, const struct kelp_source *source,
		  const struct kelp_options *options)
{
	struct kelp_error error;

	if (!maps->loader)
		maps->loader =
			kelp_loader_open(source, options, earlier ? earlier->loader : NULL, &error);
	return maps->loader ? STATUS_DONE : report_error(&error);
}

void maps_release(struct maps *maps)
{
	free(maps->settings);
	kelp_loader_close(maps->loader);
}

/* A file whose name has a = in it comes first. */
const char *maps_path(const char *value)
{
	const char *equals = strchr(value, '=');

	return equals && access(value, F_OK) ? equals + 1 : value;
}

static int read_text(const struct maps *maps, const struct kelp_map_text *text)
{
	struct kelp_error error;
	const int err = kelp_loader_read(maps->loader, text, &error);
	const char *notes = kelp_loader_notes(maps->loader);

	for (const char *end; (end = strchr(notes, '\n')); notes = end + 1)
		report("%.*s", (int)(end - notes), notes);
	return err ? report_error(&error) : STATUS_DONE;
}

static int read_file(const struct maps *first, const char *value)
{
	const char *path = maps_path(value);
	const size_t name_len = path == value ? 0 : path - 1 - value;
	const struct maps *maps = path == value ? first : maps_owner(first, value, name_len);
	struct kelp_buffer contents = { 0 };
	struct kelp_map_text text;
	struct item *map = NULL;
	int status;

	if (path != value && maps_choose(maps, "--maps", value, name_len, item_has_entries, &map))
		return STATUS_BAD_INPUT;
	status = input_read(path, MAX_MAPS_FILE, &contents);
	text = (struct kelp_map_text){ input_name(path), contents.data, contents.size,
				       .map = map ? map->name : NULL };
	for (; maps && !status; maps = map ? NULL : maps->next)
		status = read_text(maps, &text);
	free(contents.data);
	return status;
}

int maps_read(struct maps *first, const char *const *values, int count)
{
	int status = STATUS_DONE;

	for (int i = 0; i < count && !status; i++)
		status = read_file(first, values[i]);
	if (status)
		maps_fill(first, KELP_FILL_NOTHING);
	return status;
}

void maps_add_setting(struct maps *maps, struct kelp_setting setting)
{
	maps->settings = must_resize(maps->settings, maps->setting_count + 1, sizeof(setting));
	maps->settings[maps->setting_count++] = setting;
}

void maps_settle(struct maps *maps)
{
	u32 count = 0;
	const struct kelp_setting *globals =
		maps->loader ? kelp_loader_settings(maps->loader, &count) : NULL;

	for (u32 i = 0; i < count; i++)
		maps_add_setting(maps, globals[i]);
}

int maps_fill(struct maps *first, enum kelp_fill how)
{
	int status = STATUS_DONE;

	for (const struct maps *maps = first; maps && maps->loader; maps = maps->next) {
		struct kelp_error error;

		if (kelp_loader_fill(maps->loader, maps->cpus ? maps->cpus[0] : NULL,
				     status ? KELP_FILL_NOTHING : how, &error))
			status = report_error(&error);
	}
	return status;
}
