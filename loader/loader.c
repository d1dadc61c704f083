/* A loader's life, and the texts that it is given. */
#include <locale.h>
#include <stdlib.h>

#include "base/error.h"
#include "loader/filling.h"
#include "loader/parse.h"

struct kelp_loader *kelp_loader_open(const struct kelp_source *source,
				     const struct kelp_options *options,
				     struct kelp_loader *earlier, struct kelp_error *error)
{
	struct kelp_loader *loader = calloc(1, sizeof(*loader));
	int err = loader ? 0 : error_no_memory(error);

	if (!err && earlier && earlier->later)
		err = error_input(error, "another loader already comes after the earlier one");
	if (!loader || err || catalog_inspect(&loader->catalog, source, options, error)) {
		kelp_loader_close(loader);
		return NULL;
	}
	loader->earlier = earlier;
	if (earlier)
		earlier->later = loader;
	return loader;
}

void kelp_loader_close(struct kelp_loader *loader)
{
	if (!loader)
		return;
	if (loader->earlier)
		loader->earlier->later = loader->later;
	if (loader->later)
		loader->later->earlier = loader->earlier;
	filling_forget_all(loader);
	free(loader->notes);
	json_decref(loader->inner_names);
	catalog_release(&loader->catalog);
	free(loader);
}

static int add_file(struct kelp_loader *loader, const struct kelp_map_text *text,
		    struct kelp_error *error)
{
	const char *name = text->name ?: "maps";
	const size_t name_size = strlen(name) + 1;
	struct maps_file *file;
	char *bytes;

	if (!bytes_are_zero(text->reserved, sizeof(text->reserved)))
		return error_input(error, "a reserved member of the text is not zero");
	if (text->size && !text->bytes)
		return error_input(error, "%s has a size and no bytes", name);
	if (text->size > MAX_MAPS_FILE)
		return error_limit(error, "%s is over the limit of %llu MiB", name,
				   MAX_MAPS_FILE >> 20);
	file = malloc(sizeof(*file) + name_size + text->size + 1);
	if (!file)
		return error_no_memory(error);
	bytes = mempcpy(file->name_and_text, name, name_size);
	*(char *)mempcpy(bytes, text->bytes ?: "", text->size) = '\0';
	json_reader_init(&file->reader, file->name_and_text, bytes, text->size);
	file->next = loader->files;
	loader->files = file;
	return 0;
}

/* The host's locale may have another decimal point. */
static int read_file(struct kelp_loader *loader, const char *map, struct kelp_error *error)
{
	struct json_reader *reader = &loader->files->reader;
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), hosts;
	bool is_read;

	if (!plain)
		return error_no_memory(error);
	hosts = uselocale(plain);
	is_read = parse_file(loader, map) && json_expect_end(reader);
	freelocale(uselocale(hosts));
	SWAP(loader->notes, reader->notes);
	return is_read ? 0 : json_explain(reader, error);
}

int kelp_loader_read(struct kelp_loader *loader, const struct kelp_map_text *text,
		     struct kelp_error *error)
{
	int err;

	free(loader->notes);
	loader->notes = NULL;
	err = add_file(loader, text, error) ?: read_file(loader, text->map, error);
	if (err)
		filling_forget_all(loader);
	return err;
}

const char *kelp_loader_notes(const struct kelp_loader *loader)
{
	return loader->notes ?: "";
}

const struct kelp_setting *kelp_loader_settings(const struct kelp_loader *loader, uint32_t *count)
{
	*count = loader->setting_count;
	return loader->settings;
}

/* Those of the text come after the host's own. */
static struct kelp *open_with_settings(const struct kelp_loader *loader,
				       const struct kelp_source *source,
				       struct kelp_options options, struct kelp_error *error)
{
	const size_t count = (size_t)loader->setting_count + options.setting_count;
	struct kelp_setting *settings = calloc(count + 1, sizeof(*settings));
	struct kelp *kelp;

	if (!settings) {
		error_no_memory(error);
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		settings[i] = i < options.setting_count ?
				      options.settings[i] :
				      loader->settings[i - options.setting_count];
	options.settings = settings;
	options.setting_count = count;
	kelp = kelp_open(source, &options, error);
	free(settings);
	return kelp;
}

struct kelp *kelp_open_with_maps(const struct kelp_source *source, const struct kelp_map_text *text,
				 const struct kelp_options *options, struct kelp_error *error)
{
	const struct kelp_options given = options ? *options : (struct kelp_options){ 0 };
	struct kelp_loader *loader = kelp_loader_open(source, &given, NULL, error);
	struct kelp *kelp = NULL;

	if (loader && !kelp_loader_read(loader, text, error))
		kelp = open_with_settings(loader, source, given, error);
	if (kelp && kelp_loader_fill(loader, kelp, KELP_FILL_ADD, error)) {
		kelp_close(kelp);
		kelp = NULL;
	}
	kelp_loader_close(loader);
	return kelp;
}
