/* kelp_prog.h against the helper table, and against the headers that it stands in for. */
#include <linux/bpf.h>
#include <unistd.h>

#include "bytecode/abi/helpers.h"
#include "tests/support/command.h"
#include "tests/support/load.h"
#include "tests/support/test.h"

#define HEADER SOURCE_DIR "/include/kelp_prog.h"
#define KERNEL_HEADERS \
	"-idirafter /usr/include/$(cc -dumpmachine) -include linux/bpf.h -include linux/pkt_cls.h "

static void every_helper_is_declared_with_its_number(void **state UNUSED)
{
	char *header = read_whole_file(HEADER, NULL);

	for (u32 id = 0; id < __BPF_FUNC_MAX_ID; id++) {
		char start[32], name[64];
		const char *declaration;

		snprintf(start, sizeof(start), "KELP_HELPER(%u,", id);
		declaration = strstr(header, start);
		if (!declaration != !helper_by_id(id))
			fail_msg("the header and the table disagree on helper %u", id);
		if (!declaration)
			continue;
		assert_int_equal(sscanf(declaration + strlen(start), "%*[^,], %63[a-z0-9_]", name),
				 1);
		assert_string_equal(name, helper_name(id));
	}
	free(header);
}

/* A program whose data holds every constant of the header, and the ends of its structures. */
static void write_probe(void)
{
	static const char probe[] =
		"#include \"" HEADER "\"\n"
		"const long values[] = {\n#include \"names\"\n"
		"	sizeof(struct xdp_md), sizeof(struct __sk_buff), sizeof(struct bpf_fib_lookup),\n"
		"	offsetof(struct __sk_buff, data_meta), offsetof(struct __sk_buff, gso_size),\n"
		"	offsetof(struct bpf_fib_lookup, ipv6_dst), offsetof(struct bpf_tunnel_key, tunnel_label),\n"
		"};\n"
		"SEC(\"tc\") int probe(struct __sk_buff *skb) {\n"
		"	bpf_printk(\"none\");\n"
		"	bpf_printk(\"%u %u %u\", 1, 2, skb->len);\n"
		"	bpf_printk(\"%u %u %u %s\", 1, 2, skb->len, \"four\");\n"
		"	switch (skb->protocol) { case bpf_htons(0x800): return values[skb->mark & 3]; }\n"
		"	return bpf_ntohl(skb->hash);\n"
		"}\n";

	scratch_file("probe.c", probe, strlen(probe));
	assert_int_equal(run_shell("grep -oE '\\b(BPF|XDP|TC_ACT)_[A-Z0-9_]+' " HEADER
				   " | sed 's/$/,/' > names")
				 .status,
			 0);
}

static void load_probe(struct object *object, const char *options)
{
	const struct outcome outcome = run_shell(
		CLANG_COMMAND " -target bpf -O2 -Wall -Wextra -Werror %s -c probe.c", options);

	assert_string_equal(outcome.err, "");
	load_path(object, FORMAT_ELF, scratch_path("probe.o"));
}

static void assert_same_as_alone(const char *options)
{
	struct object alone, after;
	const struct global *values;

	write_probe();
	load_probe(&alone, "-nostdinc");
	load_probe(&after, options);
	values = global_named(&alone, "values");
	assert_true(values->size > 80 * sizeof(u64));
	assert_memory_equal(alone.maps.at[values->map].initial + values->offset,
			    after.maps.at[values->map].initial +
				    global_named(&after, "values")->offset,
			    values->size);
	assert_same_insns(link_named(&alone, NULL), link_named(&after, NULL));
	object_release(&alone);
	object_release(&after);
}

static void it_agrees_with_the_kernels_headers(void **state UNUSED)
{
	assert_same_as_alone(KERNEL_HEADERS);
}

static void it_agrees_with_libbpfs_headers(void **state UNUSED)
{
	require_package("libbpf-dev", !access("/usr/include/bpf/bpf_helpers.h", R_OK));
	assert_same_as_alone(KERNEL_HEADERS "-include bpf/bpf_helpers.h -include bpf/bpf_endian.h");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_helper_is_declared_with_its_number),
		cmocka_unit_test(it_agrees_with_the_kernels_headers),
		cmocka_unit_test(it_agrees_with_libbpfs_headers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
