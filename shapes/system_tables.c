/* The structures of kelp_tables.h have no BTF, so they are described here as inspect would. */
#include "kelp_tables.h"
#include "shapes/catalog.h"

#define QUOTE(...) #__VA_ARGS__

/* clang-format off */
static const char basic_types[] = QUOTE({
	"u8": {"kind": "int", "size": 1},
	"u16": {"kind": "int", "size": 2},
	"u32": {"kind": "int", "size": 4},
	"u64": {"kind": "int", "size": 8},
	"protocol": {"kind": "enum", "size": 1, "values": [
		{"name": "tcp", "value": 6}, {"name": "udp", "value": 17}]},
	"state": {"kind": "enum", "size": 4, "values": [
		{"name": "established", "value": 1}, {"name": "syn_sent", "value": 2},
		{"name": "syn_recv", "value": 3}, {"name": "fin_wait1", "value": 4},
		{"name": "fin_wait2", "value": 5}, {"name": "time_wait", "value": 6},
		{"name": "close", "value": 7}, {"name": "close_wait", "value": 8},
		{"name": "last_ack", "value": 9}, {"name": "listen", "value": 10},
		{"name": "closing", "value": 11}, {"name": "new_syn_recv", "value": 12}]},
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

/* Without a kind, it is only a structure that others name. */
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
	{ KELP_INTERFACES,
	  "hash",
	  4,
	  "u32",
	  sizeof(struct kelp_interface),
	  { FIELD(kelp_interface, mtu, "u32") } },
	{ KELP_SOCKETS,
	  "hash",
	  sizeof(struct kelp_tuple),
	  "tuple",
	  sizeof(struct kelp_socket),
	  { FIELD(kelp_socket, cookie, "u64"), FIELD(kelp_socket, state, "state"),
	    FIELD(kelp_socket, ifindex, "u32"), FIELD(kelp_socket, mark, "u32"),
	    FIELD(kelp_socket, priority, "u32"), FIELD(kelp_socket, uid, "u32"),
	    FIELD(kelp_socket, is_ipv6_only, "bool"), FIELD(kelp_socket, uses_syncookies, "bool"),
	    FIELD(kelp_socket, tcp, "tcp") } },
	{ KELP_CONNECTIONS,
	  "hash",
	  sizeof(struct kelp_tuple),
	  "tuple",
	  sizeof(struct kelp_connection),
	  { FIELD(kelp_connection, status, "u64"), FIELD(kelp_connection, expires_ms, "u64"),
	    FIELD(kelp_connection, mark, "u32"), FIELD(kelp_connection, zone_directions, "u32"),
	    FIELD(kelp_connection, reply, "tuple") } },
	{ .name = "tuple",
	  .value_size = sizeof(struct kelp_tuple),
	  .fields = { FIELD(kelp_tuple, source, "ip"), FIELD(kelp_tuple, destination, "ip"),
		      FIELD(kelp_tuple, source_port, "u16"),
		      FIELD(kelp_tuple, destination_port, "u16"),
		      FIELD(kelp_tuple, protocol, "protocol"), FIELD(kelp_tuple, is_ipv6, "bool"),
		      FIELD(kelp_tuple, zone, "u16") } },
	{ .name = "tcp",
	  .value_size = sizeof(struct kelp_tcp),
	  .fields = { FIELD(kelp_tcp, snd_cwnd, "u32"), FIELD(kelp_tcp, srtt_us, "u32"),
		      FIELD(kelp_tcp, rtt_min, "u32"), FIELD(kelp_tcp, snd_ssthresh, "u32"),
		      FIELD(kelp_tcp, rcv_nxt, "u32"), FIELD(kelp_tcp, snd_nxt, "u32"),
		      FIELD(kelp_tcp, snd_una, "u32"), FIELD(kelp_tcp, mss_cache, "u32") } },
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
		    (tables[i].kind && json_array_append_new(maps, describe_map(&tables[i])))) {
			json_decref(description);
			return NULL;
		}
	}
	return description;
}
