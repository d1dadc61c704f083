#include "bench/support/drive.h"

#include <err.h>
#include <pcap/dlt.h>
#include <sys/mman.h>

#include "bench/support/commands.h"
#include "tests/support/traffic.h"

const struct regime regimes[REGIME_COUNT] = {
	[REGIME_USUAL] = { "mixed traffic in batches of 256", traffic_packets, USUAL_BATCH },
	[REGIME_CALLS] = { "mixed traffic, a packet a call", traffic_packets, 1 },
	[REGIME_UNIFORM] = { "uniform traffic in batches of 256", traffic_uniform_packets,
			     USUAL_BATCH },
};

struct kelp *must_open(const struct kelp_source *source, const struct kelp_options *options)
{
	struct kelp_error error;
	struct kelp *kelp = kelp_open(source, options, &error);

	if (!kelp)
		errx(1, "%s", error.message);
	return kelp;
}

struct kelp *must_open_file(const char *path, struct kelp_options options)
{
	options.flags |= KELP_IN_PROCESS;
	return must_open(&(struct kelp_source){ .name = path }, &options);
}

struct kelp *must_open_with_maps(const char *path, const char *maps,
				 const struct kelp_options *options)
{
	const struct kelp_source source = { .name = path };
	struct kelp_map_text text = { .name = maps };
	struct kelp_error error;
	struct kelp *kelp;

	if (!maps)
		return must_open(&source, options);
	text.bytes = file_map(maps, &text.size);
	kelp = kelp_open_with_maps(&source, &text, options, &error);
	if (!kelp)
		errx(1, "%s", error.message);
	munmap((void *)text.bytes, text.size);
	return kelp;
}

struct kelp *must_open_expression(const char *expression, u32 flags)
{
	const struct kelp_options options = { .flags = flags };
	struct kelp_error error;
	struct kelp *kelp = kelp_open_expr(expression, DLT_EN10MB, &options, &error);

	if (!kelp)
		errx(1, "%s", error.message);
	return kelp;
}

void run_in_batches(struct kelp *kelp, struct kelp_packet *packets, size_t count, size_t batch,
		    u32 *verdicts)
{
	for (size_t i = 0; i < count; i += batch)
		if (kelp_run(kelp, packets + i, batch, verdicts + i))
			errx(1, "%s", kelp_last_error(kelp)->message);
}
