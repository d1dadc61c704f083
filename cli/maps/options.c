/* The options that name a map: --map-size, --as and --event-type. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/maps/maps.h"
#include "cli/report.h"
#include "shapes/literal.h"

const struct maps *maps_owner(const struct maps *first, const char *name, size_t len)
{
	for (const struct maps *maps = first; maps; maps = maps->next)
		if (catalog_find(&maps->loader->catalog, name, len))
			return maps;
	return first;
}

int maps_choose(const struct maps *maps, const char *option, const char *name, size_t len,
		bool (*fits)(const struct item *item), struct item **item)
{
	const struct catalog *catalog = &maps->loader->catalog;
	struct complaint complaint;

	*item = catalog_find(catalog, name, len);
	if (*item && fits(*item))
		return STATUS_DONE;
	complain(&complaint, "%s cannot take '%.*s'", option, (int)len, name);
	for (size_t i = 0; i < catalog->named_count; i++) {
		if (fits(catalog->by_name[i]))
			complaint_offer(&complaint, catalog->by_name[i]->name);
	}
	return report_usage("%s", complaint.text);
}

static const char *value_of(const char *assignment)
{
	return strchr(assignment, '=') + 1;
}

static size_t name_length(const char *assignment)
{
	return strcspn(assignment, "=");
}

static bool has_size(const struct item *item)
{
	return item->kind != ITEM_GLOBAL && !item->is_table;
}

int maps_set_size(struct maps *maps, const char *assignment)
{
	struct integer size;
	struct item *map;
	int status = maps_choose(maps, "--map-size", assignment, name_length(assignment), has_size,
				 &map);

	if (status)
		return status;
	if (!literal_integer(value_of(assignment), &size) || size.is_negative || !size.magnitude ||
	    size.magnitude > UINT32_MAX)
		return report_usage("--map-size needs a number from 1 to %u, not '%s'", UINT32_MAX,
				    value_of(assignment));
	maps_add_setting(maps, (struct kelp_setting){ .name = map->name, .size = size.magnitude });
	return STATUS_DONE;
}

static bool is_unsized(const struct maps *maps, const struct item *map)
{
	for (u32 i = 0; i < maps->setting_count; i++) {
		if (maps->settings[i].name == map->name)
			return false;
	}
	return item_has_entries(map) && !number_at(map->description, "max_entries");
}

void maps_report_unsized(const struct maps *maps)
{
	for (size_t i = 0; i < maps->loader->catalog.map_count; i++) {
		if (is_unsized(maps, &maps->loader->catalog.items[i]))
			report("add --map-size %s=N", maps->loader->catalog.items[i].name);
	}
}

static bool carries_events(const struct item *item)
{
	return item->kind == ITEM_EVENTS;
}

static bool is_named_struct(const json_t *type)
{
	return *string_at(type, "name") && !strcmp(string_at(type, "kind"), "struct");
}

int maps_set_event_type(struct maps *maps, const char *assignment)
{
	json_t *type, *types = json_object_get(maps->loader->catalog.description, "types");
	struct complaint complaint;
	struct item *map;
	const char *id;
	int status = maps_choose(maps, "--event-type", assignment, name_length(assignment),
				 carries_events, &map);

	if (status)
		return status;
	shape_release(&map->value);
	complain(&complaint, "--event-type: the program's BTF has no struct '%s'",
		 value_of(assignment));
	json_object_foreach(types, id, type)
	{
		struct place place = { map->value_label, NULL, number_at(type, "size") };

		if (*value_of(assignment) && !strcmp(string_at(type, "name"), value_of(assignment)))
			return shape_build(&map->value, types, type, place) ?
				       STATUS_DONE :
				       report_errno(map->name);
		if (is_named_struct(type))
			complaint_offer(&complaint, string_at(type, "name"));
	}
	return report_usage("%s", complaint.text);
}

/* A path such as "flows.key.port", and how much of it has been followed. */
struct path {
	const char *text, *at, *end;
};

static size_t step_length(const struct path *path)
{
	return path->at < path->end ? strcspn(path->at + 1, ".=") : 0;
}

static bool take_step(struct path *path, const char *name)
{
	size_t len = step_length(path);

	if (len != strlen(name) || strncmp(path->at + 1, name, len) != 0)
		return false;
	path->at += 1 + len;
	return true;
}

static bool has_shapes(const struct item *item)
{
	return item->key.size || item->value.size;
}

static struct path path_of(const char *assignment)
{
	return (struct path){ assignment, assignment, assignment + name_length(assignment) };
}

/* Names may have dots of their own, so the longest one that fits is meant. */
static bool pass_root(const struct maps *maps, struct path *path)
{
	for (const char *end = path->end; end; end = memrchr(path->text, '.', end - path->text)) {
		path->at = end;
		if (catalog_find(&maps->loader->catalog, path->text, end - path->text))
			return true;
	}
	return false;
}

int maps_apply(struct maps *first, const char *assignment,
	       int (*apply)(struct maps *maps, const char *assignment))
{
	struct path path = path_of(assignment);
	int status = STATUS_DONE;
	bool is_known = false;

	for (struct maps *maps = first; maps && !status; maps = maps->next) {
		if (pass_root(maps, &path)) {
			is_known = true;
			status = apply(maps, assignment);
		}
	}
	return is_known ? status : apply(first, assignment);
}

static struct shape *find_part(struct item *item, struct path *path)
{
	if (item->kind == ITEM_GLOBAL)
		return &item->value;
	if (item->key.size && take_step(path, "key"))
		return &item->key;
	if (item->content == CONTENT_PROGRAM || !take_step(path, "value"))
		return NULL;
	return item->inner ? find_part(item->inner, path) : &item->value;
}

static struct shape *find_member(const struct shape *parent, struct path *path)
{
	size_t len = step_length(path);
	struct complaint complaint;
	struct shape *member;

	while (parent->kind == SHAPE_ARRAY)
		parent = parent->parts;
	member = shape_member(parent, path->at + 1, len);
	if (!member) {
		complain(&complaint, "--as: %s has no member '%.*s'", parent->label, (int)len,
			 path->at + 1);
		shape_offer_members(parent, &complaint);
		report("%s", complaint.text);
	}
	path->at += 1 + len;
	return member;
}

/* Reports why not if it returns NULL. */
static struct shape *find_place(const struct maps *maps, const char *assignment)
{
	struct path path = path_of(assignment);
	struct shape *shape;
	struct item *item;

	pass_root(maps, &path);
	if (maps_choose(maps, "--as", path.text, path.at - path.text, has_shapes, &item))
		return NULL;
	shape = find_part(item, &path);
	if (!shape)
		report("--as needs .key or .value after '%.*s'", (int)(path.at - path.text),
		       path.text);
	while (shape && path.at < path.end)
		shape = find_member(shape, &path);
	return shape;
}

/* A notation that does not fit an array as a whole goes to its elements. */
static struct shape *fitting_part(struct shape *shape, enum notation notation)
{
	while (shape && !notation_fits(notation, shape))
		shape = shape->kind == SHAPE_ARRAY ? shape->parts : NULL;
	return shape;
}

int maps_set_notation(struct maps *maps, const char *assignment)
{
	struct shape *shape = find_place(maps, assignment);
	struct complaint complaint;

	if (!shape)
		return STATUS_BAD_INPUT;
	complain(&complaint, "--as cannot show %s as '%s'", shape->label, value_of(assignment));
	for (enum notation notation = 0; notation < NOTATION_COUNT; notation++) {
		struct shape *part = fitting_part(shape, notation);

		if (part && !strcasecmp(notation_name(notation), value_of(assignment))) {
			shape->notation = NOTATION_NUMBER;
			part->notation = notation;
			shape->is_settled = part->is_settled = true;
			return STATUS_DONE;
		}
		if (part)
			complaint_offer(&complaint, notation_name(notation));
	}
	return report_usage("%s", complaint.text);
}
