#include "bench/support/dpdk_acl.h"

#ifdef HAVE_DPDK

#include <rte_acl.h>

#include "bench/support/dpdk.h"
#include "bench/support/drive.h"

enum { PROTOCOL, SOURCE, DESTINATION, SOURCE_PORT, PORT, FIELDS };
enum { IP = 14 };

/* In network order. After the first byte, rte_acl reads four at a time. */
struct key {
	u8 protocol;
	u32 addresses[2];
	u16 ports[2];
};

RTE_ACL_RULE_DEF(rule, FIELDS);

static bool add_rule(struct rte_acl_ctx *context, const struct acl_rule *given, u32 number)
{
	const struct rule rule = {
		.data = { 1, RTE_ACL_MAX_PRIORITY - (s32)number, number },
		.field = {
			[PROTOCOL] = { { .u8 = given->protocol }, { .u8 = UINT8_MAX } },
			[SOURCE] = { { .u32 = given->source.address }, { .u32 = given->source.length } },
			[DESTINATION] = { { .u32 = given->destination.address }, { .u32 = given->destination.length } },
			[SOURCE_PORT] = { { .u16 = 0 }, { .u16 = UINT16_MAX } },
[PORT] = { { .u16 = given->first_port }, { .u16 = given->last_port } },
		},
	};

	return !rte_acl_add_rules(context, (const struct rte_acl_rule *)&rule, 1);
}

struct dpdk_acl *dpdk_acl_open(const struct acl_rule *rules, size_t count)
{
	static const struct rte_acl_config config = {
		.num_categories = 1,
		.num_fields = FIELDS,
		.defs = {
			{ RTE_ACL_FIELD_TYPE_BITMASK, 1, PROTOCOL, 0, offsetof(struct key, protocol) },
			{ RTE_ACL_FIELD_TYPE_MASK, 4, SOURCE, 1, offsetof(struct key, addresses[0]) },
			{ RTE_ACL_FIELD_TYPE_MASK, 4, DESTINATION, 2, offsetof(struct key, addresses[1]) },
			{ RTE_ACL_FIELD_TYPE_RANGE, 2, SOURCE_PORT, 3, offsetof(struct key, ports[0]) },
{ RTE_ACL_FIELD_TYPE_RANGE, 2, PORT, 3, offsetof(struct key, ports[1]) },
		},
	};
	const struct rte_acl_param param = { "rules", dpdk_socket(), sizeof(struct rule),
					     (u32)count };
	struct rte_acl_ctx *context = rte_acl_create(&param);
	bool is_whole = context;

	for (u32 i = 0; is_whole && i < count; i++)
		is_whole = add_rule(context, &rules[i], i + 1);
	if (is_whole && !rte_acl_build(context, &config))
		return (struct dpdk_acl *)context;
	rte_acl_free(context);
	return NULL;
}

void dpdk_acl_close(struct dpdk_acl *acl)
{
	rte_acl_free((struct rte_acl_ctx *)acl);
}

bool dpdk_acl_use(struct dpdk_acl *acl, int method)
{
	return method && !rte_acl_set_ctx_classify((struct rte_acl_ctx *)acl, method);
}

/* Without a branch on the kind of packet, which mixed traffic would mispredict. */
static bool parse(const struct kelp_packet *packet, struct key *key)
{
	const u8 *ip = packet->data + IP;
	bool is_ipv4;
	u32 port;

	if (packet->len < IP + 24)
		return false;
	is_ipv4 = (ip[-2] == 8) & !ip[-1];
	port = IP + (ip[0] & 15 & -is_ipv4) * 4;
	if (packet->len < port + sizeof(key->ports))
		return false;
	key->protocol = ip[9];
	memcpy(key->addresses, ip + 12, sizeof(key->addresses));
	memcpy(key->ports, packet->data + port, sizeof(key->ports));
	return is_ipv4 & !((ip[6] & 0x1f) | ip[7]);
}

/* Only the packets that can match are classified. */
static void run_batch(const struct rte_acl_ctx *context, const struct kelp_packet *packets,
		      size_t left, u32 *verdicts)
{
	const size_t ahead = left > USUAL_BATCH ? DPDK_PREFETCH : 0;
	struct key keys[USUAL_BATCH];
	const u8 *pointers[USUAL_BATCH];
	u32 places[USUAL_BATCH], results[USUAL_BATCH], count = 0;

	for (u32 i = 0; i < USUAL_BATCH; i++) {
		__builtin_prefetch(packets[i + ahead].data);
		verdicts[i] = 0;
		places[count] = i;
		pointers[count] = (const u8 *)&keys[count];
		count += parse(&packets[i], &keys[count]);
	}
	rte_acl_classify(context, pointers, results, count, 1);
	for (u32 i = 0; i < count; i++)
		verdicts[places[i]] = results[i];
}

void dpdk_acl_run(const struct dpdk_acl *acl, const struct kelp_packet *packets, size_t count,
		  u32 *verdicts)
{
	for (size_t i = 0; i < count; i += USUAL_BATCH)
		run_batch((const struct rte_acl_ctx *)acl, packets + i, count - i, verdicts + i);
}

#else

struct dpdk_acl *dpdk_acl_open(UNUSED const struct acl_rule *rules, UNUSED size_t count)
{
	return NULL;
}

void dpdk_acl_close(UNUSED struct dpdk_acl *acl)
{
}

bool dpdk_acl_use(UNUSED struct dpdk_acl *acl, UNUSED int method)
{
	return false;
}

void dpdk_acl_run(UNUSED const struct dpdk_acl *acl, UNUSED const struct kelp_packet *packets,
		  UNUSED size_t count, UNUSED u32 *verdicts)
{
}

#endif
