/* A test of served.bpf.c as users write them, on libbpf's skeleton. */
#include <linux/if_link.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

#include "served.skel.h"
#include "tests/exec/clients/transcript.h"

#define FD(name) bpf_program__fd(served->progs.name)
#define MAP(name) bpf_map__fd(served->maps.name)

static struct served *served;
static unsigned char frame[5000], output[sizeof(frame)];
static int is_quiet;

static struct bpf_test_run_opts asking(__u32 size, int repeat)
{
	return (struct bpf_test_run_opts){ .sz = sizeof(struct bpf_test_run_opts),
					   .data_in = frame,
					   .data_size_in = size,
					   .data_out = output,
					   .data_size_out = sizeof(output),
					   .repeat = repeat };
}

static void run_with(const char *what, int fd, struct bpf_test_run_opts *run)
{
	const int err = bpf_prog_test_run_opts(fd, run);

	if (err)
		tell(what, err);
	if (!err || err == -ENOSPC)
		printf("%s: verdict %d, %u bytes\n", what, (int)run->retval, run->data_size_out);
}

static void run(const char *what, int fd, __u32 size, int repeat)
{
	struct bpf_test_run_opts options = asking(size, repeat);

	run_with(what, fd, &options);
}

static void globals_and_tail_calls(void)
{
	run("no stage", FD(enter), 64, 1);
	run("too long for the constant", FD(enter), 101, 1);
	served->data->step = 10;
	tell("stage 0", bpf_map_update_elem(MAP(stages), U32(0), U32(FD(count)), 0));
	tell("a stage of tc", bpf_map_update_elem(MAP(stages), U32(1), U32(FD(mark)), 0));
	run("counted", FD(enter), 64, 1000);
	printf("seen %llu\n", served->bss->seen);
	served->bss->seen = 0;
	tell("no stage 0", bpf_map_delete_elem(MAP(stages), U32(0)));
	run("no stage again", FD(enter), 64, 1);
	printf("seen %llu\n", served->bss->seen);
}

static void maps_after_runs(void)
{
	const int cpus = libbpf_num_possible_cpus();
	const int table = bpf_map_create(BPF_MAP_TYPE_ARRAY, "table", 4, 4, 1, NULL);
	__u64 tally[2], sum = 0, *by_cpu = calloc((size_t)cpus, sizeof(*by_cpu));
	__u32 value;

	tell("tally", bpf_map_lookup_elem(MAP(tallies), U32(1), tally));
	printf("%llu packets, %llu bytes\n", tally[0], tally[1]);
	tell("by CPU", bpf_map_lookup_elem(MAP(by_cpu), U32(0), by_cpu));
	for (int i = 0; i < cpus; i++)
		sum += by_cpu[i];
	printf("%llu in all\n", sum);
	free(by_cpu);
	run("no table", FD(nested), 64, 1);
	bpf_map_update_elem(table, U32(0), U32(40), 0);
	tell("table 0", bpf_map_update_elem(MAP(tables), U32(0), &table, 0));
	run("a table", FD(nested), 64, 2);
	bpf_map_lookup_elem(table, U32(0), &value);
	printf("which holds %u\n", value);
	close(table);
	run("a closed table", FD(nested), 64, 1);
}

static int take_sighting(UNUSED void *context, void *data, size_t size)
{
	if (!is_quiet)
		tell_bytes("sighting", data, size);
	return 0;
}

static void ring_buffer(void)
{
	struct ring_buffer *ring = ring_buffer__new(MAP(sightings), take_sighting, NULL, NULL);

	tell("empty ring", ring_buffer__poll(ring, 0));
	frame[0] = 2;
	bpf_map_update_elem(MAP(stages), U32(2), U32(FD(report)), 0);
	run("reported", FD(enter), 60, 2);
	tell("ring", ring_buffer__poll(ring, 10000));
	tell("empty again", ring_buffer__poll(ring, 0));
	is_quiet = 1;
	for (int round = 0; round < 2; round++) {
		run("overflowing", FD(report), 60, 5000);
		printf("refused %llu\n", served->bss->refused);
		tell("full ring", ring_buffer__consume(ring));
	}
	is_quiet = 0;
	run("timer", FD(wind), 64, 1);
	tell("its record", ring_buffer__poll(ring, 10000));
	run("started by another", FD(rewind_alarm), 64, 1);
	tell("by poll()", poll(&(struct pollfd){ MAP(sightings), POLLIN, 0 }, 1, 10000));
	tell("its record", ring_buffer__consume(ring));
	tell("by poll() again", poll(&(struct pollfd){ MAP(sightings), POLLIN, 0 }, 1, 0));
	printf("rung %llu\n", served->bss->rung);
	ring_buffer__free(ring);
}

static void take_sample(UNUSED void *context, UNUSED int cpu, void *data, __u32 size)
{
	printf("%u bytes, ", size);
	tell_bytes("sample", data, 6);
}

static void perf_buffer(void)
{
	struct perf_buffer *buffer;

	run("no reader", FD(sample), 64, 1);
	buffer = perf_buffer__new(MAP(samples), 1, take_sample, NULL, NULL, NULL);
	run("sampled", FD(sample), 64, 2);
	tell("buffers", perf_buffer__poll(buffer, 10000));
	tell("none again", perf_buffer__poll(buffer, 0));
	perf_buffer__free(buffer);
}

static void frames(void)
{
	struct bpf_test_run_opts options = asking(24, 3);
	struct xdp_md context = { .data = 4, .data_end = 24 };

	options.ctx_in = options.ctx_out = &context;
	options.ctx_size_in = options.ctx_size_out = sizeof(context);
	run_with("metadata", FD(grow), &options);
	tell_bytes("frame", output, options.data_size_out);
	tell_bytes("context", &context, sizeof(context));
	context = (struct xdp_md){ .data = 3, .data_end = 24 };
	run_with("uneven metadata", FD(grow), &options);
	run("out of head room", FD(grow), 64, 100);
	run("too short", FD(grow), 13, 1);
	run("fragments", FD(measure), sizeof(frame), 1);
	options = asking(64, 1);
	options.data_size_out = 10;
	run_with("little room", FD(grow), &options);
}

static void socket_buffers(void)
{
	struct __sk_buff context = {
		.mark = 7, .ingress_ifindex = 9, .tstamp = 100, .gso_size = 3
	};
	struct bpf_test_run_opts options = asking(40, 2);

	frame[12] = 0x08;
	frame[14] = 0x45;
	options.ctx_in = options.ctx_out = &context;
	options.ctx_size_in = options.ctx_size_out = sizeof(context);
	run_with("tc", FD(mark), &options);
	printf("mark %u, priority %u, time %llu\n", context.mark, context.priority, context.tstamp);
	tell_bytes("cb", context.cb, sizeof(context.cb));
	context = (struct __sk_buff){ .protocol = 8 };
	run_with("a member that cannot be set", FD(mark), &options);
	run("half of IPv4", FD(mark), 20, 1);
	run("socket filter", FD(peek), 40, 1);
	tell_bytes("frame", output, 16);
}

static void ignore(UNUSED int signal)
{
}

static __u64 tai_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_TAI, &now);
	return (__u64)now.tv_sec * 1000000000 + (__u64)now.tv_nsec;
}

static void time_and_signals(void)
{
	const __u64 before = tai_ns();

	run("MTU", FD(survey), 64, 1);
	tell("TAI", before <= served->bss->tai && served->bss->tai <= tai_ns());
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL);
	ualarm(30000, 30000);
	run("interrupted", FD(survey), 64, -1);
	ualarm(0, 0);
}

static void descriptions(void)
{
	__u32 ids[8], size = sizeof(struct bpf_prog_info);
	struct bpf_prog_info info = { .nr_map_ids = 8, .map_ids = (__u64)ids };

	tell("info", bpf_obj_get_info_by_fd(FD(count), &info, &size));
	printf("%s: type %u, GPL %u, %u functions\n", info.name, info.type, info.gpl_compatible,
	       info.nr_func_info);
	for (__u32 i = 0; i < 2; i++) {
		const int fd = bpf_map_get_fd_by_id(ids[i]);
		struct bpf_map_info map = { 0 };

		size = sizeof(map);
		bpf_obj_get_info_by_fd(fd, &map, &size);
		printf("%s: type %u, %u + %u bytes, BTF %d\n", map.name, map.type, map.key_size,
		       map.value_size, map.btf_id == info.btf_id);
		close(fd);
	}
}

/* Linux is never asked these. */
static void attach(void)
{
	DECLARE_LIBBPF_OPTS(bpf_tc_hook, hook, .ifindex = 1, .attach_point = BPF_TC_INGRESS);
	DECLARE_LIBBPF_OPTS(bpf_tc_opts, filter, .prog_fd = FD(mark));
	const int fd = FD(peek), receiver = socket(AF_UNIX, SOCK_DGRAM, 0);

	tell("link", bpf_link_create(FD(enter), 1, BPF_XDP, NULL));
	tell("netlink", bpf_xdp_attach(1, FD(count), 0, NULL));
	tell("tc", bpf_tc_attach(&hook, &filter));
	tell_errno("socket", setsockopt(receiver, SOL_SOCKET, SO_ATTACH_BPF, &fd, sizeof(fd)));
	run("another type", FD(elsewhere), 64, 1);
	tell_errno("memlock",
		   setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
}

int main(int argc, UNUSED char **argv)
{
	served = served__open();
	if (!served)
		return 1;
	served->rodata->longest = 100;
	if (tell("load", served__load(served)))
		return 1;
	if (argc > 1) {
		attach();
	} else {
		globals_and_tail_calls();
		maps_after_runs();
		ring_buffer();
		perf_buffer();
		frames();
		socket_buffers();
		descriptions();
		time_and_signals();
	}
	served__destroy(served);
	return 0;
}
