/* Reports every packet's time and length through a ring buffer. */
#include "kelp_prog.h"

struct sighting {
	__u64 time_ns, length;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
	__type(value, struct sighting);
} sightings SEC(".maps");

SEC("xdp")
int events(struct xdp_md *ctx)
{
	struct sighting sighting = { bpf_ktime_get_ns(), ctx->data_end - ctx->data };

	bpf_ringbuf_output(&sightings, &sighting, sizeof(sighting), 0);
	return XDP_PASS;
}
