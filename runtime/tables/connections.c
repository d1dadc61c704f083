#include "runtime/tables/connections.h"

#include "runtime/packet.h"
#include "runtime/tables/tables.h"

_Static_assert(sizeof(struct connection_view) <= MAX_VIEW_SIZE, "a view is built on the stack");

enum {
	NS_PER_MS = 1000000,
	FLOW_SNAT = 1 << 0,
	FLOW_DNAT = 1 << 1,
	FLOW_SENT_TO_NEIGHBOUR = 1,
	SWEPT_PER_INSERTION = 4,
};

static u8 family_of(const struct kelp_tuple *tuple)
{
	return tuple->is_ipv6 ? AF_INET6 : AF_INET;
}

static void show_direction(struct connection_view *view, const struct kelp_tuple *tuple,
			   enum direction direction)
{
	struct linux_conntrack_tuple *tracked = &view->conn.tuples[direction];
	struct linux_flow_tuple *offloaded = &view->flow.tuples[direction];

	memcpy(tracked->source, tuple->source, sizeof(tracked->source));
	memcpy(tracked->destination, tuple->destination, sizeof(tracked->destination));
	memcpy(offloaded->source, tuple->source, sizeof(offloaded->source));
	memcpy(offloaded->destination, tuple->destination, sizeof(offloaded->destination));
	tracked->source_port = offloaded->source_port = htons(tuple->source_port);
	tracked->destination_port = offloaded->destination_port = htons(tuple->destination_port);
	tracked->family = offloaded->family = family_of(tuple);
	tracked->protocol = offloaded->protocol = tuple->protocol;
	tracked->direction = offloaded->direction = direction;
	offloaded->xmit_type = FLOW_SENT_TO_NEIGHBOUR;
}

void connection_show(struct connection_view *view)
{
	const struct kelp_connection *given = &view->conn.given;

	show_direction(view, &view->key, DIRECTION_ORIGINAL);
	show_direction(view, &given->reply, DIRECTION_REPLY);
	view->conn.zone = view->key.zone ?: given->reply.zone;
	view->conn.zone_directions = given->zone_directions;
	view->flow.flags = (given->status & IPS_SRC_NAT ? FLOW_SNAT : 0) |
			   (given->status & IPS_DST_NAT ? FLOW_DNAT : 0);
}

/* What the host leaves out of the reply is as it would be without translation. */
static void complete_reply(struct kelp_tuple *reply, const struct kelp_tuple *key)
{
	const struct kelp_tuple usual = tuple_reversed(key);

	if (bytes_are_zero(reply->source, sizeof(reply->source)))
		memcpy(reply->source, usual.source, sizeof(usual.source));
	if (bytes_are_zero(reply->destination, sizeof(reply->destination)))
		memcpy(reply->destination, usual.destination, sizeof(usual.destination));
	reply->source_port = reply->source_port ?: usual.source_port;
	reply->destination_port = reply->destination_port ?: usual.destination_port;
	reply->protocol = key->protocol;
	reply->is_ipv6 = key->is_ipv6;
}

static int complete_connection(struct viewed_table *table, const struct kelp_tuple *key,
			       void *bytes)
{
	struct connection_view *view = bytes;
	struct kelp_connection *given = &view->conn.given;
	const void *old = table->map.ops->find(&table->map, key);
	const void *rivals[2];

	complete_reply(&given->reply, key);
	given->zone_directions = given->zone_directions ?: BOTH_DIRECTIONS;
	if (given->zone_directions != BIT(DIRECTION_REPLY))
		given->reply.zone = given->zone_directions == BOTH_DIRECTIONS ? key->zone : 0;
	if (!tuple_is_canonical(&given->reply) || given->zone_directions > BOTH_DIRECTIONS)
		return -EINVAL;
	/* A tuple names one connection, whichever way it points. */
	rivals[0] = viewed_find_alias(&table->map, key);
	rivals[1] = table->map.ops->find(&table->map, &given->reply);
	if ((rivals[0] && rivals[0] != old) || (rivals[1] && rivals[1] != old))
		return -EEXIST;
	given->status |= IPS_CONFIRMED;
	view->key = *key;
	connection_show(view);
	return 0;
}

const struct viewing connection_viewing = { VIEWED_CLASS, sizeof(struct connection_view),
					    offsetof(struct connection_view, conn.given.reply),
					    sizeof(struct kelp_tuple), complete_connection };

static u64 now_ms(const struct instance *instance)
{
	return instance->packet->time_ns / NS_PER_MS;
}

static bool has_expired(const struct instance *instance, const struct connection_view *view)
{
	const u64 expires_ms = LOAD_ONCE(view->conn.given.expires_ms);

	return expires_ms && expires_ms <= now_ms(instance);
}

static struct connection_view *find_either_way(struct map *table, const struct kelp_tuple *tuple,
					       u32 zone_directions, enum direction *direction)
{
	const struct kelp_tuple key = tuple_in_zone(*tuple, zone_directions, DIRECTION_ORIGINAL);
	const struct kelp_tuple reply = tuple_in_zone(*tuple, zone_directions, DIRECTION_REPLY);
	struct connection_view *view = table->ops->find(table, &key);

	*direction = view ? DIRECTION_ORIGINAL : DIRECTION_REPLY;
	return view ?: viewed_find_alias(table, &reply);
}

struct connection_view *connection_find(struct instance *instance, const struct kelp_tuple *tuple,
					u32 zone_directions, enum direction *direction)
{
	struct map *table = table_consult(instance, TABLE_CONNECTIONS);
	struct connection_view *view =
		table ? find_either_way(table, tuple, zone_directions, direction) : NULL;

	if (!view || has_expired(instance, view))
		return NULL;
	STORE_ONCE(view->conn.timeout,
		   LOAD_ONCE(view->conn.given.expires_ms) ?: now_ms(instance) + INT32_MAX);
	return view;
}

static void remove_if_expired(struct map *table, const struct connection_view *view)
{
	if (view && has_expired(table->instance, view))
		table->ops->remove(table, &view->key);
}

/* Goes round the table faster than it can fill, so the expired never take most of it. */
static void sweep(struct map *table)
{
	struct map_walk walk = { .position = as_viewed(table)->cursor };

	for (u32 i = 0; i < SWEPT_PER_INSERTION; i++) {
		if (table->ops->next(table, &walk))
			remove_if_expired(table, walk.value);
		else
			walk.position = 0;
	}
	as_viewed(table)->cursor = walk.position;
}

static struct connection_view *insert(struct map *table, const struct connection_view *draft)
{
	enum direction direction;
	struct connection_view *view;
	int err;

	sweep(table);
	remove_if_expired(table, find_either_way(table, &draft->key, BOTH_DIRECTIONS, &direction));
	remove_if_expired(table, find_either_way(table, &draft->conn.given.reply, BOTH_DIRECTIONS,
						 &direction));
	err = table->ops->update(table, &draft->key, &draft->conn.given, BPF_NOEXIST);
	if (err == -E2BIG || err == -ENOMEM)
		MAP_COUNT(table, failed_updates);
	if (err)
		return NULL;
	view = table->ops->find(table, &draft->key);
	STORE_ONCE(view->conn.timeout, draft->conn.given.expires_ms);
	return view;
}

struct connection_view *connection_insert(struct instance *instance,
					  const struct connection_view *draft)
{
	struct map *table = table_open(instance, TABLE_CONNECTIONS);
	struct connection_view *view;

	if (!table)
		return NULL;
	map_lock(table);
	view = insert(table, draft);
	map_unlock(table);
	return view;
}

/* Until it is in the table, a connection shows how long it has left. */
void connection_set_timeout(const struct instance *instance, struct connection_view *view, u32 ms)
{
	struct linux_nf_conn *conn = &view->conn;
	const u64 left = MIN(ms, INT32_MAX), expires_ms = MAX(now_ms(instance) + left, 1);

	STORE_ONCE(conn->given.expires_ms, expires_ms);
	STORE_ONCE(conn->timeout,
		   LOAD_ONCE(conn->given.status) & IPS_CONFIRMED ? expires_ms : left);
}
