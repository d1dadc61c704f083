/* The structures of kelp_tables.h have no BTF, so they are described here as inspect would. */
#include "cli/maps/catalog.h"
#include "kelp_tables.h"

#define QUOTE(...) #__VA_ARGS__

/* clang-format off */
static const char basic_types[] = QUOTE({
	"u8": {"kind": "int", "size": 1},
	"u32": {"kind": "int", "size": 4},
	"bool": {"kind": "int", "size": 1, "encoding": "bool"},
	"ipv4": {"kind": "typedef", "size": 4, "name": "__be32", "type": "u32"},
	"ipv6": {"kind": "array", "size": 16, "count": 4, "type": "ipv4"},
	"ip": {"kind": "union", "size": 16,
	       "members": [{"name": "ipv4", "type": "ipv4"}, {"name": "ipv6", "type": "ipv6"}]},
	"mac": {"kind": "array", "size": 6, "count": 6, "type": "u8"},
	"options": {"kind": "array", "size": 256, "count": 256, "type": "u8"},
	"path": {"kind": "array", "size": 60, "count": 15, "type": "u32"},
	"result": {"kind": "enum", "size": 4, "values": [
		{"name": "success", "value": 0}, {"name": "blackhole", "value": 1},
		{"name": "unreachable", "value": 2}, {"name": "prohibit", "value": 3},
		{"name": "not_fwded", "value": 4}, {"name": "fwd_disabled", "value": 5}]}
});
/* clang-format on */

struct field {
	const char *name;
	size_t offset;
	const char *type;
};

struct table {
	const char *name, *kind;
	size_t key_size;
	const char *key_type;
	size_t value_size;
	struct field fields[10];
};

#define FIELD(structure, name, type) { #name, offsetof(struct structure, name), type }
#define ROUTE_FIELDS(address)                                                       \
	{ FIELD(kelp_route, ifindex, "u32"),   FIELD(kelp_route, mtu, "u32"),       \
	  FIELD(kelp_route, metric, "u32"),    FIELD(kelp_route, result, "result"), \
	  FIELD(kelp_route, gateway, address), FIELD(kelp_route, source, address),  \
	  FIELD(kelp_route, smac, "mac"),      FIELD(kelp_route, dmac, "mac") }

static const struct table tables[] = {
	{ KELP_ROUTES4, "lpm_trie", 4 + 4, "", sizeof(struct kelp_route), ROUTE_FIELDS("ipv4") },
	{ KELP_ROUTES6, "lpm_trie", 4 + 16, "", sizeof(struct kelp_route), ROUTE_FIELDS("ipv6") },
	{ KELP_TUNNELS,
	  "hash",
	  4,
	  "u32",
	  sizeof(struct kelp_tunnel),
	  { FIELD(kelp_tunnel, id, "u32"), FIELD(kelp_tunnel, label, "u32"),
	    FIELD(kelp_tunnel, remote, "ip"), FIELD(kelp_tunnel, local, "ip"),
	    FIELD(kelp_tunnel, is_ipv6, "bool"), FIELD(kelp_tunnel, tos, "u8"),
	    FIELD(kelp_tunnel, ttl, "u8"), FIELD(kelp_tunnel, options_len, "u8"),
	    FIELD(kelp_tunnel, options, "options") } },
	{ KELP_CGROUPS,
	  "hash",
	  4,
	  "u32",
	  sizeof(struct kelp_cgroup),
	  { FIELD(kelp_cgroup, classid, "u32"), FIELD(kelp_cgroup, path, "path") } },
};

static json_t *describe_value(const struct table *table)
{
	json_t *members = json_array();

	for (const struct field *field = table->fields; field->name; field++) {
		json_t *member = json_pack("{ss sI ss}", "name", field->name, "bit_offset",
					   (json_int_t)field->offset * 8, "type", field->type);

		if (json_array_append_new(members, member)) {
			json_decref(members);
			return NULL;
		}
	}
	return json_pack("{ss sI so}", "kind", "struct", "size", (json_int_t)table->value_size,
			 "members", members);
}

static json_t *describe_map(const struct table *table)
{
	return json_pack("{ss ss sI ss sI ss sb}", "name", table->name, "kind", table->kind,
			 "key_size", (json_int_t)table->key_size, "key_type", table->key_type,
			 "value_size", (json_int_t)table->value_size, "value_type", table->name,
			 "system", true);
}

json_t *describe_system_tables(void)
{
	/* A report's own ids are numbers, so these names cannot clash with them. */
	json_t *types = json_loads(basic_types, 0, NULL), *maps = json_array();
	json_t *description = json_pack("{so so}", "types", types, "maps", maps);

	for (size_t i = 0; description && i < ARRAY_SIZE(tables); i++) {
		if (json_object_set_new(types, tables[i].name, describe_value(&tables[i])) ||
		    json_array_append_new(maps, describe_map(&tables[i]))) {
			json_decref(description);
			return NULL;
		}
	}
	return description;
}
