/*
 * Many captures as one run: against a model on made-up files, and against Wireshark's tools and
 * libpcap on real ones. `test_merge FIRST COUNT` tries other seeds.
 */
#include <pcap/dlt.h>

#include "tests/support/capture_file.h"
#include "tests/support/random.h"
#include "tests/support/shell_checks.h"

#define CORPUS SHARED_PATH("captures/")
#define START_NS (1700000000 * NS_PER_SECOND)

enum { MOST_FILES = 6, ID_AT = 20, MARK_AT = 24, LONGEST = 1400 };

static u64 first_seed = 1, seed_count = 40;

struct made_packet {
	u64 time_ns;
	u32 id, len;
	bool is_marked;
};

struct made_file {
	int dlt;
	bool is_pcapng, nano, swapped;
	struct made_packet *packets;
	size_t count, next;
};

static void put_header(struct capture_file *out, const struct made_file *file, u32 snap_length)
{
	if (!file->is_pcapng) {
		file_pcap_header(out, file->nano ? PCAP_NANO : PCAP_MICRO, 4, snap_length,
				 file->dlt);
		return;
	}
	file_section(out);
	file_end_block(out);
	file_interface(out, file->dlt, snap_length);
	if (file->nano)
		file_option(out, 9, "\x09", 1);
	file_end_block(out);
}

static void put_packet(struct capture_file *out, const struct made_file *file,
		       const struct made_packet *packet)
{
	const u64 unit = file->nano ? 1 : 1000;
	u8 data[LONGEST] = { [MARK_AT] = packet->is_marked };

	store32(data, 2, file->dlt == DLT_NULL && file->swapped);
	store32(data + ID_AT, packet->id, false);
	if (file->is_pcapng) {
		file_packet(out, 0, packet->time_ns / unit, data, packet->len);
		file_end_block(out);
		return;
	}
	file_put32(out, packet->time_ns / NS_PER_SECOND);
	file_put32(out, packet->time_ns % NS_PER_SECOND / unit);
	file_put32(out, packet->len);
	file_put32(out, packet->len);
	bytes_append(&out->bytes, data, packet->len);
}

static void save(const struct made_file *file, const char *name, u32 snap_length)
{
	struct capture_file out = { .swapped = file->swapped };

	put_header(&out, file, snap_length);
	for (size_t i = 0; i < file->count; i++)
		put_packet(&out, file, &file->packets[i]);
	file_save(&out, name);
}

/* Its times run from @start_ns for @length_ns, a little out of order. No other file has one of
 * them. */
static void make_packets(struct made_file *file, struct random *random, u32 index, u64 start_ns,
			 u64 length_ns)
{
	const u64 tick_ns = 1000ULL * MOST_FILES, step_ns = length_ns / (file->count + 1);
	const u32 longest = random_percent(random, 50) ? LONGEST : 100;

	file->packets = must_resize(NULL, file->count + 1, sizeof(*file->packets));
	for (size_t i = 0; i < file->count; i++) {
		const u64 time_ns = start_ns + i * step_ns +
				    random_below(random, MIN(3 * step_ns, NS_PER_SECOND));

		file->packets[i] = (struct made_packet){
			.time_ns = time_ns - time_ns % tick_ns + 1000ULL * index + file->nano,
			.id = index << 24 | i,
			.len = MARK_AT + 1 + random_below(random, longest - MARK_AT),
			.is_marked = !random_below(random, 100),
		};
	}
}

static void make_files(struct made_file *files, size_t count, struct random *random)
{
	static const int dlts[] = { DLT_EN10MB, DLT_NULL, DLT_IPV4 };
	static const size_t counts[] = { 0, 1, 50, 3000, 9000, 30000 };
	const unsigned variety = random_percent(random, 50) ? 0 : 30;
	const bool is_pcapng = random_percent(random, 30), overlaps = random_percent(random, 40);
	const unsigned packed = 50 * random_below(random, 3);

	assert_prints("", "rm -rf in; mkdir in");
	for (u32 i = 0; i < count; i++) {
		const u64 slot = overlaps ? random_below(random, 3) : (i * 7 + 3) % count;
		char name[16];

		files[i] = (struct made_file){
			.dlt = random_percent(random, variety) ? random_pick(random, dlts) :
								 DLT_EN10MB,
			.is_pcapng = is_pcapng != random_percent(random, variety),
			.nano = random_percent(random, variety),
			.swapped = random_percent(random, variety),
			.count = random_pick(random, counts),
		};
		make_packets(&files[i], random, i, START_NS + slot * 100 * NS_PER_SECOND,
			     (overlaps ? 150 : 100) * NS_PER_SECOND);
		snprintf(name, sizeof(name), "in/%u", i);
		save(&files[i], name, random_percent(random, variety) ? LONGEST : 65535);
		if (random_percent(random, packed))
			assert_prints("", "zstd -q --rm --fast %s", name);
	}
}

static const struct made_packet *take_next(struct made_file *files, size_t count,
					   struct time_window window, int *dlt)
{
	struct made_file *first = NULL;

	for (struct made_file *file = files; file < files + count; file++) {
		while (file->next < file->count &&
		       !window_holds(window, file->packets[file->next].time_ns))
			file->next++;
		if (file->next < file->count &&
		    (!first ||
		     file->packets[file->next].time_ns < first->packets[first->next].time_ns))
			first = file;
	}
	*dlt = first ? first->dlt : 0;
	return first ? &first->packets[first->next++] : NULL;
}

static void check_packet(const struct found_packet *found, const struct made_packet *made, int dlt)
{
	assert_int_equal(load32(found->packet.data + ID_AT, false), made->id);
	assert_int_equal(found->packet.time_ns, made->time_ns);
	assert_int_equal(found->packet.len, made->len);
	assert_int_equal(found->dlt, dlt);
	assert_int_equal(load32(found->packet.data, dlt == DLT_NULL && found->swapped), 2);
}

/* A packet that lies outside the window may hold back its file, so the model drops those first. */
static void check_seed(u64 seed)
{
	struct random random = { seed };
	const size_t count = 1 + random_below(&random, MOST_FILES - 1);
	const bool takes_all = random_percent(&random, 30);
	const u64 from = random_percent(&random, 50) ? 0 : 1700000000 + random_below(&random, 400);
	const u64 to = from ? from + random_below(&random, 200) : UINT32_MAX;
	const struct time_window window = { from * NS_PER_SECOND, to * NS_PER_SECOND };
	struct made_file files[MOST_FILES];
	const struct made_packet *made;
	struct outcome numbers;
	size_t taken = 0;
	struct found out;
	char *line;
	int dlt;

	make_files(files, count, &random);
	numbers = run_shell("k='kelp filter -r in --from %llu --to %llu link[%d] >= %d'; "
			    "$k -w out && $k -q | cut -d ' ' -f 1",
			    (unsigned long long)from, (unsigned long long)to, MARK_AT, !takes_all);
	assert_string_equal(numbers.err, "");
	out = read_with_kelp(scratch_path("out"), NULL);
	assert_true(out.is_whole);
	line = (char *)numbers.out;
	for (u64 number = 1; (made = take_next(files, count, window, &dlt)); number++) {
		if (!takes_all && !made->is_marked)
			continue;
		assert_true(taken < out.count);
		check_packet(&out.packets[taken++], made, dlt);
		assert_int_equal(strtoull(line, &line, 10), number);
	}
	assert_int_equal(taken, out.count);
	found_release(&out);
	for (size_t i = 0; i < count; i++)
		free(files[i].packets);
}

static void made_up_files_merge_as_the_model_does(UNUSED void **state)
{
	require_command("zstd", "zstd");
	for (u64 seed = first_seed; seed < first_seed + seed_count; seed++) {
		print_message("seed %llu\n", (unsigned long long)seed);
		check_seed(seed);
	}
}

/* A file of @count packets, @step_ms apart. Each is marked with the file's @index. */
static void save_steady(const char *name, u32 index, u64 start_ms, size_t count, u64 step_ms)
{
	struct made_file file = { DLT_EN10MB, .count = count };
	struct random random = { index };

	file.packets = must_resize(NULL, count, sizeof(*file.packets));
	for (size_t i = 0; i < count; i++)
		file.packets[i] =
			(struct made_packet){ START_NS + (start_ms + i * step_ms) * 1000000,
					      random_u64(&random), .len = 30 + index };
	save(&file, name, 65535);
	free(file.packets);
}

static void files_that_meet_at_one_time_follow_each_other(UNUSED void **state)
{
	save_steady("first", 1, 0, 3, 1);
	save_steady("second", 2, 2, 1, 0);
	save_steady("third", 3, 2, 2, 1);
	assert_prints("31 31 31 32 33 33 ",
		      "kelp filter -r first -r second -r third | awk '{ printf \"%%s \", $NF }'");
}

/* Each of the series lasts 100 s. Damage shows whether a file was read through. */
static void files_outside_the_window_are_not_read_through(UNUSED void **state)
{
	const char *count = "kelp filter --count --from 1700000290 --to 1700000310 -r";

	assert_prints("", "mkdir series");
	for (u32 i = 0; i < 6; i++) {
		char name[16];

		snprintf(name, sizeof(name), "series/cap%u", 8 + i);
		save_steady(name, i, i * 100000ULL, 50000, 2);
	}
	assert_prints("", "cp -r series packed; gzip -1 packed/*; "
			  "truncate -s -1 series/cap{8,9,12,13} packed/cap{8,9,12,13}.gz");
	assert_prints("10000 packets\n", "%s series", count);
	assert_prints("10000 packets\n", "%s packed", count);
	/* This began before them all, and is still going on. */
	save_steady("series/cap7", 9, 0, 40000, 10);
	assert_prints("12000 packets\n", "%s series", count);
	assert_prints("12000 packets\n", "gzip -1 <series/cap7 >packed/cap7.gz; %s packed", count);
	/* Its ends lie outside, and its middle does not. */
	assert_prints("15000 packets\n",
		      "save=series/cap; head -c $((24 + 51 * 40000)) ${save}13 >late; "
		      "cat late ${save}10 late >${save}14; rm ${save}7; %s series",
		      count);
}

/* A burst of @burst_ms that is half of the file, and then a packet every 50 ms for 1,000 s. */
static void save_bursty(const char *name, u64 start_ms, u64 burst_ms)
{
	enum { HALF = 20000 };
	struct made_file file = { DLT_EN10MB, .count = 2 * (size_t)HALF };
	struct random random = { start_ms };

	file.packets = must_resize(NULL, file.count, sizeof(*file.packets));
	for (u64 i = 0; i < file.count; i++) {
		const u64 since_us =
			i < HALF ? i * burst_ms * 1000 / HALF : (burst_ms + (i - HALF) * 50) * 1000;

		file.packets[i] =
			(struct made_packet){ START_NS + start_ms * 1000000 + since_us * 1000,
					      random_u64(&random), .len = 30 };
	}
	save(&file, name, 65535);
	free(file.packets);
	assert_prints("", "gzip -1 %s", name);
}

/* Each file's pace leads to the next one's start, and yet it goes on into the window. */
static void taps_side_by_side_are_not_taken_for_a_series(UNUSED void **state)
{
	const char *count = "kelp filter --count --from 1700000900 --to 1700000910 -r";

	assert_prints("", "mkdir taps lone rotated");
	save_bursty("taps/eth0", 0, 5000);
	save_bursty("taps/eth1", 10000, 5000);
	save_bursty("taps/eth2", 20000, 5000);
	assert_prints("600 packets\n", "%s taps", count);
	assert_prints("400 packets\n",
		      "cp taps/eth0.gz lone/in.gz; cp taps/eth1.gz lone/out.gz; %s lone", count);
	save_bursty("rotated/tap1-1", 0, 5000);
	save_bursty("rotated/tap1-2", 1005000, 5000);
	save_bursty("rotated/tap2-1", 400000, 5000);
	save_bursty("rotated/tap2-2", 1405000, 5000);
	assert_prints("400 packets\n", "%s rotated", count);
}

/* Damage shows whether a file was read through. */
static void a_bursty_series_is_read_only_near_the_window(UNUSED void **state)
{
	assert_prints("", "mkdir bursts");
	for (u32 i = 0; i < 4; i++) {
		char name[16];

		snprintf(name, sizeof(name), "bursts/cap%u", 8 + i);
		save_bursty(name, i * 1005000ULL, 5000);
	}
	assert_prints("200 packets\n",
		      "truncate -s -1 bursts/cap{8,9}.gz; "
		      "kelp filter --count --from 1700003900 --to 1700003910 -r bursts/*");
	assert_prints("0 packets\n", "truncate -s -1 bursts/cap10.gz; "
				     "kelp filter --count --from 1700009000 -r bursts/*");
}

/* mergecap leaves a loopback packet in its own file's byte order, where libpcap then misreads it.
 */
static void put_families_in_order(struct found *found)
{
	for (struct found_packet *one = found->packets; one < found->packets + found->count; one++)
		if (one->dlt == DLT_NULL && !one->packet.data[0])
			store32(one->packet.data, load32(one->packet.data, true), false);
}

static void assert_same_as(const char *ours, const char *theirs, bool has_same_links)
{
	struct found a = read_with_kelp(scratch_path(ours), NULL);
	struct found b = has_same_links ? read_with_libpcap(scratch_path(theirs)) :
					  read_with_kelp(scratch_path(theirs), NULL);

	assert_true(a.is_whole && b.is_whole);
	assert_int_equal(a.count, b.count);
	assert_int_not_equal(a.count, 0);
	put_families_in_order(&a);
	put_families_in_order(&b);
	assert_same_packets(&a, &b, a.count);
	found_release(&a);
	found_release(&b);
}

static void real_captures_merge_as_with_mergecap(UNUSED void **state)
{
	static const char *const sets[] = {
		"pcpp-{DnsPackets,tls2,many-protocols,microsecs_big_endian,nanosecs_big_endian}.pcap",
		"derived-snap{36,68}.pcap tcpdump-{afs,ssh,ssh,mptcp-v0,vrrp}.pcap",
		"pcpp-{sll,raw_ip,null_loopback}.pcap tcpdump-*.pcapng pcpp-*.pcapng",
		"ngtest-{be,le}-test001.pcapng ngtest-be-test{006,102}.pcapng",
	};

	require_path(CORPUS);
	require_command("tshark", "mergecap");
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		assert_prints("",
			      "d=$PWD; cd '" CORPUS "'; kelp filter -r %s -w $d/ours && "
			      "mergecap -w $d/theirs %s",
			      sets[i], sets[i]);
		assert_same_as("ours", "theirs", false);
		/* Wireshark reads it, and finds what it would have written. */
		assert_prints("", "editcap ours again");
		assert_same_as("again", "theirs", false);
	}
}

static void libpcap_reads_a_merge_of_one_link_type(UNUSED void **state)
{
	require_path(CORPUS);
	assert_prints(
		"",
		"kelp filter -w ours -r '" CORPUS "'{derived-snap36.pcap,"
		"pcpp-{nanosecs_big_endian.pcap,doipPackets.pcapng},tcpdump-OSPFv2_Capture_FINAL.pcapng}");
	assert_same_as("ours", "ours", true);
}

static void a_window_cuts_as_editcap_does(UNUSED void **state)
{
	static const char *const names[] = { "pcpp-many-protocols.pcap", "pcpp-tls2.pcap",
					     "pcpp-sll.pcap", "pcpp-many_interfaces-1.pcapng" };

	require_path(CORPUS);
	require_command("tshark", "editcap");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_prints(
			"",
			"f='" CORPUS
			"%s'; t=($(kelp filter -r $f --nano -tt | cut -d ' ' -f 2 | sort -un)); "
			"a=${t[${#t[@]} / 4]} b=${t[${#t[@]} * 3 / 4]}; "
			"kelp filter -r $f --from $a --to $b -w ours && editcap -A $a -B $b $f theirs",
			names[i]);
		assert_same_as("ours", "theirs", false);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(made_up_files_merge_as_the_model_does),
		cmocka_unit_test(files_that_meet_at_one_time_follow_each_other),
		cmocka_unit_test(files_outside_the_window_are_not_read_through),
		cmocka_unit_test(taps_side_by_side_are_not_taken_for_a_series),
		cmocka_unit_test(a_bursty_series_is_read_only_near_the_window),
		cmocka_unit_test(real_captures_merge_as_with_mergecap),
		cmocka_unit_test(libpcap_reads_a_merge_of_one_link_type),
		cmocka_unit_test(a_window_cuts_as_editcap_does),
	};

	if (argc == 3) {
		first_seed = strtoull(argv[1], NULL, 10);
		seed_count = strtoull(argv[2], NULL, 10);
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
