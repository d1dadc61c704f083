/* What a call costs under kelp exec, beside Linux. The benchmark runs itself as the client. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/support/commands.h"
#include "bench/support/kernel_side.h"

enum { CALLS = 2000, ELEMENTS = 100000, REPEATS = 1000000, LOADS = 20, ROUNDS = 5, FRAME = 64 };

struct client {
	struct object object;
	struct kernel maps;
	const struct program *program;
	int program_fd, hash;
	u32 keys[ELEMENTS];
	u8 frame[FRAME];
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	const long result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (result < 0 && errno != ENOENT)
		err(1, "bpf(%d)", command);
	return (int)result;
}

static union bpf_attr *cleared(void)
{
	static union bpf_attr attr;

	return memset(&attr, 0, sizeof(attr));
}

static void on_elements(struct client *c, enum bpf_cmd command)
{
	for (u32 i = 0; i < CALLS; i++) {
		union bpf_attr *attr = cleared();

		attr->map_fd = (u32)c->hash;
		attr->key = attr->value = (uintptr_t)&c->keys[i];
		bpf(command, attr);
	}
}

static void update(struct client *c)
{
	on_elements(c, BPF_MAP_UPDATE_ELEM);
}

static void look_up(struct client *c)
{
	on_elements(c, BPF_MAP_LOOKUP_ELEM);
}

static void update_batch(struct client *c)
{
	union bpf_attr *attr = cleared();

	attr->batch.map_fd = (u32)c->hash;
	attr->batch.keys = attr->batch.values = (uintptr_t)c->keys;
	attr->batch.count = ELEMENTS;
	bpf(BPF_MAP_UPDATE_BATCH, attr);
}

static void run(const struct client *c, int fd, u32 repeats)
{
	u32 verdict;

	if (kernel_time(fd, c->frame, FRAME, repeats, &verdict) < 0)
		errx(1, "a test run has failed");
}

static void run_singly(struct client *c)
{
	for (u32 i = 0; i < CALLS; i++)
		run(c, c->program_fd, 1);
}

static void repeat(struct client *c)
{
	run(c, c->program_fd, REPEATS);
}

static void load_and_run(struct client *c)
{
	for (u32 i = 0; i < LOADS; i++) {
		const int fd = kernel_load(&c->maps, c->program, NULL, 0);

		run(c, fd, 1);
		close(fd);
	}
}

static void open_files(struct client *c UNUSED)
{
	for (u32 i = 0; i < CALLS; i++)
		close(open("/dev/null", O_RDONLY));
}

static const struct job {
	const char *name;
	void (*run)(struct client *);
	u32 count;
} jobs[] = {
	{ "Update an element", update, CALLS },
	{ "Look one up", look_up, CALLS },
	{ "Each of a batch of 100,000", update_batch, ELEMENTS },
	{ "A test run of flow_counter", run_singly, CALLS },
	{ "Each of a million repeats", repeat, REPEATS },
	{ "Load it, and run it once", load_and_run, LOADS },
	{ "Open and close another file", open_files, CALLS },
};

static void prepare(struct client *c)
{
	static const u8 udp[] = { 0x08, 0, 0x45, 0, 0, FRAME - 14, [11] = 17 };
	union bpf_attr *attr = cleared();

	must_load_object(&c->object, EXAMPLE("flow_counter"));
	if (object_link(&c->object, 0, KELP_TYPE_AUTO, &c->program, NULL) ||
	    kernel_open(&c->maps, &c->object))
		errx(1, "flow_counter's maps cannot be made");
	c->program_fd = kernel_load(&c->maps, c->program, NULL, 0);
	attr->map_type = BPF_MAP_TYPE_HASH;
	attr->key_size = attr->value_size = sizeof(u32);
	attr->max_entries = ELEMENTS;
	c->hash = bpf(BPF_MAP_CREATE, attr);
	for (u32 i = 0; i < ELEMENTS; i++)
		c->keys[i] = i * 2654435761U;
	memcpy(c->frame + 12, udp, sizeof(udp));
}

/* Prints each job's seconds. */
static int be_client(void)
{
	static struct client client;
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	prepare(&client);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (const struct job *job = jobs; job < jobs + ARRAY_SIZE(jobs); job++) {
		double times[ROUNDS];

		for (u32 i = 0; i < ROUNDS; i++) {
			const double start = now_seconds();

			job->run(&client);
			times[i] = (now_seconds() - start) / job->count;
		}
		fwrite(&(double){ median(times, ROUNDS) }, sizeof(double), 1, stdout);
	}
	return 0;
}

static void measure(const char *const *argv, double seconds[ARRAY_SIZE(jobs)])
{
	FILE *file;

	process_run(&(struct process){ .argv = argv, .output = "times" });
	file = fopen("times", "re");
	if (!file || fread(seconds, sizeof(*seconds), ARRAY_SIZE(jobs), file) != ARRAY_SIZE(jobs))
		errx(1, "the client has given no times");
	fclose(file);
}

#define CLIENT (BUILD_DIR "/bench/exec"), "client"

int main(int argc, char **argv UNUSED)
{
	double seconds[3][ARRAY_SIZE(jobs)];
	const bool has_linux = argc == 1 && kernel_is_available();

	if (argc > 1)
		return be_client();
	enter_scratch_folder();
	if (has_linux)
		measure(ARGV(CLIENT), seconds[0]);
	measure(KELP_ARGV("exec", CLIENT), seconds[1]);
	measure(KELP_ARGV("exec", "--no-sandbox", CLIENT), seconds[2]);
	printf("kelp exec, in us\n%-30s%10s%10s%14s\n", "", "Linux", "kelp", "--no-sandbox");
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		printf("%-30s%10.3f%10.3f%14.3f\n", jobs[i].name,
		       has_linux ? seconds[0][i] * 1e6 : NAN, seconds[1][i] * 1e6,
		       seconds[2][i] * 1e6);
	return 0;
}
