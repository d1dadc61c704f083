/* The fields of each program type's context, with the kernel's rules for who may use them. */
#include "bytecode/abi/context.h"

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#define FIELD(type, name, kind, holds)                                                      \
	{ #name, offsetof(struct type, name), sizeof(__typeof__(((struct type *)0)->name)), \
	  FIELD_##kind, VALUE_##holds }
#define XDP(name, kind) FIELD(xdp_md, name, kind, NUMBER)
#define SKB(name, kind) FIELD(__sk_buff, name, kind, NUMBER)
#define PACKET_FIELDS(type)                                                       \
	FIELD(type, data, DATA, PACKET), FIELD(type, data_end, DATA_END, PACKET), \
		FIELD(type, data_meta, DATA_META, PACKET)

static const struct context_field xdp_fields[] = {
	PACKET_FIELDS(xdp_md),
	XDP(ingress_ifindex, READ_ONLY),
	XDP(rx_queue_index, READ_ONLY),
	XDP(egress_ifindex, READ_ONLY),
};

/* What tc and socket programs both see; only tc may change the @steering fields. */
#define COMMON_SKB_FIELDS(steering)                                                                \
	SKB(len, READ_ONLY), SKB(pkt_type, READ_ONLY), SKB(mark, steering),                        \
		SKB(queue_mapping, steering), SKB(protocol, READ_ONLY),                            \
		SKB(vlan_present, READ_ONLY), SKB(vlan_tci, READ_ONLY),                            \
		SKB(vlan_proto, READ_ONLY), SKB(priority, steering),                               \
		SKB(ingress_ifindex, READ_ONLY), SKB(ifindex, READ_ONLY), SKB(tc_index, steering), \
		SKB(cb, WRITABLE), SKB(hash, READ_ONLY), SKB(napi_id, READ_ONLY),                  \
		SKB(gso_segs, READ_ONLY), SKB(gso_size, READ_ONLY),                                \
		FIELD(__sk_buff, sk, READ_ONLY, ANY_SOCKET)

static const struct context_field socket_fields[] = { COMMON_SKB_FIELDS(READ_ONLY) };

static const struct context_field tc_fields[] = {
	PACKET_FIELDS(__sk_buff), COMMON_SKB_FIELDS(WRITABLE), SKB(tc_classid, WRITABLE),
	SKB(tstamp, WRITABLE),	  SKB(wire_len, READ_ONLY),    SKB(tstamp_type, READ_ONLY),
	SKB(hwtstamp, READ_ONLY),
};

#define CONTEXT(type, list) .context_name = #type, .fields = (list), .field_count = ARRAY_SIZE(list)

static const struct program_type types[] = {
	[KELP_TYPE_AUTO] = { .name = "auto" },
	[KELP_TYPE_XDP] = { .name = "xdp",
			    CONTEXT(xdp_md, xdp_fields),
			    .drop_verdict = XDP_DROP,
			    .writes_packet = true },
	[KELP_TYPE_TC] = { .name = "tc",
			   CONTEXT(__sk_buff, tc_fields),
			   .drop_verdict = TC_ACT_SHOT,
			   .writes_packet = true,
			   .has_legacy_loads = true },
	[KELP_TYPE_SOCKET] = { .name = "socket",
			       CONTEXT(__sk_buff, socket_fields),
			       .has_legacy_loads = true },
	[KELP_TYPE_RAW] = { .name = "raw", .writes_packet = true },
	[KELP_TYPE_CLASSIC] = { .name = "classic" },
};

const struct program_type *program_type(enum kelp_type type)
{
	return &types[type];
}

const struct context_field *context_field(enum kelp_type type, s64 offset)
{
	for (u32 i = 0; i < types[type].field_count; i++) {
		const struct context_field *field = &types[type].fields[i];

		if (offset >= field->offset && offset < field->offset + field->size)
			return field;
	}
	return NULL;
}
