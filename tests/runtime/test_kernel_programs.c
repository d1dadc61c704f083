/* Whole programs on mixed traffic, in the kernel and in both engines. */
#include <arpa/inet.h>
#include <glob.h>
#include <linux/bpf.h>
#include <linux/if_ether.h>

#include "tests/support/compare.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define ADDRESS4(host) htonl(0x0a000000 | (host))
#define ADDRESS6(host) htonl(0x20010db8), 0, 0, htonl(host)

enum { FRAME_COUNT = 2000, MAX_FRAME = 200, HOSTS = 16 };

static const u16 ports[] = { 22, 53, 443, 8080 };
static struct frame frames[FRAME_COUNT];
static struct comparison comparison;

static u8 *put16(u8 *at, u16 value)
{
	return mempcpy(at, &(u16){ htons(value) }, sizeof(value));
}

/* Each of these leaves the fields that it does not set as they are, and returns its end. */
static u8 *put_ipv4(struct random *random, u8 *ip, u8 protocol, u16 size)
{
	const u32 addresses[] = { ADDRESS4(random_below(random, HOSTS)),
				  ADDRESS4(random_below(random, HOSTS)) };

	ip[0] = random_percent(random, 10) ? 0x46 : 0x45;
	put16(ip + 2, size);
	put16(ip + 6, random_percent(random, 5) ? 0x2010 : 0);
	ip[9] = protocol;
	memcpy(ip + 12, addresses, sizeof(addresses));
	return ip + 4 * (ip[0] & 0xf);
}

static u8 *put_ipv6(struct random *random, u8 *ip, u8 protocol, u16 size)
{
	const u32 addresses[] = { ADDRESS6(random_below(random, HOSTS)),
				  ADDRESS6(random_below(random, HOSTS)) };

	ip[0] = 0x60;
	put16(ip + 4, size - 40);
	ip[6] = protocol;
	return mempcpy(ip + 8, addresses, sizeof(addresses));
}

static u32 make_frame(struct random *random, u8 *frame)
{
	static const u16 types[] = {
		ETH_P_IP, ETH_P_IP, ETH_P_IP, ETH_P_IPV6, ETH_P_IPV6, ETH_P_ARP
	};
	static const u8 protocols[] = { IPPROTO_TCP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP };
	const u32 len = 80 + random_below(random, MAX_FRAME - 80);
	const u16 type = random_pick(random, types);
	const u8 protocol = random_pick(random, protocols);
	u8 *at = frame + 2 * ETH_ALEN;

	random_fill(random, frame, len);
	memset(frame, 2, 2 * ETH_ALEN - 1);
	if (random_percent(random, 15))
		at = put16(put16(at, ETH_P_8021Q), 5);
	at = put16(at, type);
	if (type != ETH_P_ARP)
		at = (type == ETH_P_IP ? put_ipv4 : put_ipv6)(random, at, protocol,
							      frame + len - at);
	put16(put16(at, random_pick(random, ports)), random_pick(random, ports));
	at[12] = 5 << 4; /* a TCP header with no options */
	return random_percent(random, 10) ? ETH_HLEN + random_below(random, 50) : len;
}

static int make_traffic(void **state UNUSED)
{
	static u8 bytes[FRAME_COUNT][MAX_FRAME];
	struct random random = { 4 };

	for (u32 i = 0; i < FRAME_COUNT; i++)
		frames[i] = (struct frame){ bytes[i], make_frame(&random, bytes[i]), i + 1, 0 };
	return 0;
}

static void fill(const char *map, const void *key, const void *value)
{
	assert_int_equal(compare_update(&comparison, map, key, value, KELP_UPDATE_ANY), 0);
}

/* Runs the traffic, which must draw exactly the @verdicts: a bit for each. */
static void finish(u64 verdicts)
{
	u64 seen = 0;

	compare_run(&comparison, frames, FRAME_COUNT);
	for (u32 i = 0; i < FRAME_COUNT; i++)
		seen |= BIT(MIN(frames[i].verdict, 63));
	assert_int_equal(seen, verdicts);
	assert_true(compare_maps(&comparison) > 0);
	compare_close(&comparison);
}

static void start_control(const char *program)
{
	compare_open(&comparison, TEST_PROG("control"),
		     &(struct kelp_options){ .program = program });
}

static void tail_calls(void **state UNUSED)
{
	start_control("tail_calls");
	compare_set_program(&comparison, "jumps", 1, "again");
	finish(BIT(XDP_DROP) | BIT(XDP_PASS) | BIT(XDP_TX));
}

static void callbacks(void **state UNUSED)
{
	start_control("callbacks");
	finish(BIT(XDP_PASS));
}

static void locks_inner_maps_and_reservations(void **state UNUSED)
{
	start_control("shared_state");
	finish(BIT(XDP_PASS));
}

/* A test run refuses a socket buffer that ends inside its IP header. */
static void a_socket_filter(void **state UNUSED)
{
	u32 misses = 0;

	start_control("socket_filter");
	for (struct frame *frame = frames; frame < frames + FRAME_COUNT; frame++) {
		if (frame->len < ETH_HLEN + 40)
			continue;
		compare_run(&comparison, frame, 1);
		misses += !frame->verdict;
	}
	assert_in_range(misses, 1, FRAME_COUNT / 10);
	compare_maps(&comparison);
	compare_close(&comparison);
}

static void start_example(const char *path, const char *global, const void *value, size_t size)
{
	const struct kelp_setting setting = { global, value, size };

	compare_open(&comparison, path,
		     &(struct kelp_options){ .settings = &setting, .setting_count = 1 });
}

static void the_firewall_example(void **state UNUSED)
{
	enum { ALLOW, DENY, LIMIT };

	/* One endless window, because the kernel's clock is not the packets'. */
	start_example(EXAMPLE_PROG("firewall"), "window_ns", &(u64){ UINT64_MAX }, sizeof(u64));
	fill("rules4", (u32[]){ 29, ADDRESS4(0) }, (u32[4]){ LIMIT, 20 });
	fill("rules4", (u32[]){ 30, ADDRESS4(4) }, (u32[4]){ DENY });
	fill("rules4", (u32[]){ 32, ADDRESS4(5) }, (u32[4]){ ALLOW });
	fill("rules6", (u32[]){ 32, ADDRESS6(0) }, (u32[4]){ LIMIT, 10 });
	fill("rules6", (u32[]){ 127, ADDRESS6(2) }, (u32[4]){ DENY });
	finish(BIT(XDP_DROP) | BIT(XDP_PASS));
}

static void the_flow_counter_example(void **state UNUSED)
{
	start_example(EXAMPLE_PROG("flow_counter"), "by_port", &(bool){ true }, sizeof(bool));
	finish(BIT(XDP_PASS));
}

static void the_load_balancer_example(void **state UNUSED)
{
	start_example(EXAMPLE_PROG("load_balancer"), "own_address", &(u32){ ADDRESS4(99) }, 4);
	for (u32 host = 0; host < HOSTS; host++) {
		const u32 https = htons(443) | IPPROTO_TCP << 16;

		fill("services", (u32[]){ ADDRESS4(host), https }, (u32[]){ host, host % 4 });
		fill("backends", &host, (u32[6]){ ADDRESS4(100 + host), 2, host });
	}
	finish(BIT(XDP_DROP) | BIT(XDP_PASS) | BIT(XDP_TX));
}

static void fill_if_present(const char *map, const void *key, u64 flags)
{
	if (compare_find_map(&comparison, map) >= 0)
		fill(map, key, &flags);
}

static void debians_xdp_filters(void **state UNUSED)
{
	enum { SOURCE = 1, DESTINATION = 2, TCP = 4, UDP = 8 };
	static glob_t found; /* still reachable if the test is skipped midway */

	require_package("libxdp1", !glob("/usr/lib/*/bpf/xdpfilt_*.o", 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		compare_open(&comparison, found.gl_pathv[i], &(struct kelp_options){ 0 });
		fill_if_present("filter_ports", &(u32){ htons(443) }, DESTINATION | TCP | UDP);
		fill_if_present("filter_ports", &(u32){ htons(53) }, SOURCE | UDP);
		fill_if_present("filter_ipv4", &(u32){ ADDRESS4(3) }, SOURCE | DESTINATION);
		fill_if_present("filter_ipv6", (u32[]){ ADDRESS6(7) }, SOURCE);
		fill_if_present("filter_ethernet", frames[0].bytes + ETH_ALEN, SOURCE);
		/* Those that read past the Ethernet header abort on a frame that is cut short. */
		finish(BIT(XDP_DROP) | BIT(XDP_PASS) |
		       (strstr(found.gl_pathv[i], "_eth.o") ? 0 : BIT(XDP_ABORTED)));
	}
	globfree(&found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tail_calls),
		cmocka_unit_test(callbacks),
		cmocka_unit_test(locks_inner_maps_and_reservations),
		cmocka_unit_test(a_socket_filter),
		cmocka_unit_test(the_firewall_example),
		cmocka_unit_test(the_flow_counter_example),
		cmocka_unit_test(the_load_balancer_example),
		cmocka_unit_test(debians_xdp_filters),
	};

	return cmocka_run_group_tests(tests, make_traffic, NULL);
}
