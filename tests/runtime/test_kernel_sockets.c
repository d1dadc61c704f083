/*
 * The helpers for sockets, SYN cookies and interfaces, in the kernel and in both engines.
 * The sockets are on the loopback interface of a network namespace that this process makes.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kelp_tables.h"
#include "tests/progs/calls/network.h"
#include "tests/support/compare.h"
#include "tests/support/test.h"

enum { LOOPBACK_MTU = 1400, ANY4 = 80, EXACT4, DUAL, ONLY6, DEFERRED, UNUSED_PORT };
enum { ESTABLISHED = 2000, ESTABLISHED6, TIME_WAITING, REQUESTING, STRANGER };

static struct comparison comparison;
static int descriptors[32];
static u32 descriptor_count;

static void set_option(int fd, int level, int name, int value)
{
	assert_int_equal(setsockopt(fd, level, name, &value, sizeof(value)), 0);
}

static void set_syncookies(const char *value)
{
	const int fd = open("/proc/sys/net/ipv4/tcp_syncookies", O_WRONLY | O_CLOEXEC);

	assert_int_equal(write(fd, value, 1), 1);
	close(fd);
}

static void enter_network(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd;

	if (!kernel_is_available() || unshare(CLONE_NEWNET))
		skip_because("it needs CAP_BPF, and CAP_SYS_ADMIN for a network namespace");
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &request), 0);
	request.ifr_mtu = LOOPBACK_MTU;
	assert_int_equal(ioctl(fd, SIOCSIFMTU, &request), 0);
	close(fd);
}

static void list(const char *table, const void *key, size_t key_size, const void *value,
		 size_t size)
{
	for (u32 i = 0; i < ENGINE_COUNT; i++)
		assert_int_equal(
			kelp_map_update(comparison.engines[i], table, key, key_size, value, size),
			0);
}

/* Both ends have the same address, unless there is no @peer. */
static struct kelp_tuple tuple_of(u8 protocol, const char *address, u16 port, u16 peer)
{
	struct kelp_tuple tuple = { .source_port = port,
				    .destination_port = peer,
				    .protocol = protocol,
				    .is_ipv6 = !!strchr(address, ':') };

	assert_int_equal(inet_pton(tuple.is_ipv6 ? AF_INET6 : AF_INET, address, tuple.source), 1);
	if (peer)
		memcpy(tuple.destination, tuple.source, sizeof(tuple.source));
	return tuple;
}

static void list_socket(struct kelp_tuple key, struct kelp_socket value)
{
	list(KELP_SOCKETS, &key, sizeof(key), &value, sizeof(value));
}

static struct sockaddr_in6 address_of(const struct kelp_tuple *tuple, u16 port)
{
	struct sockaddr_in6 address = { tuple->is_ipv6 ? AF_INET6 : AF_INET, htons(port), 0,
					IN6ADDR_ANY_INIT, 0 };

	if (tuple->is_ipv6)
		memcpy(&address.sin6_addr, tuple->source, sizeof(address.sin6_addr));
	else
		memcpy(&address.sin6_flowinfo, tuple->source, sizeof(struct in_addr));
	return address;
}

/* Makes it in the kernel and in the table. */
static int make_socket(struct kelp_tuple key, struct kelp_socket value)
{
	const struct sockaddr_in6 own = address_of(&key, key.source_port);
	const struct sockaddr_in6 peer = address_of(&key, key.destination_port);
	const int fd =
		socket(own.sin6_family, key.protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM, 0);

	assert_true(fd >= 0);
	descriptors[descriptor_count++] = fd;
	set_option(fd, SOL_SOCKET, SO_MARK, (int)value.mark);
	set_option(fd, SOL_SOCKET, SO_PRIORITY, (int)value.priority);
	if (key.is_ipv6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, value.is_ipv6_only);
	assert_int_equal(bind(fd, (const struct sockaddr *)&own, sizeof(own)), 0);
	if (key.destination_port)
		assert_int_equal(connect(fd, (const struct sockaddr *)&peer, sizeof(peer)), 0);
	else if (key.protocol == IPPROTO_TCP)
		assert_int_equal(listen(fd, 8), 0);
	list_socket(key, value);
	return fd;
}

/* The end that closes first waits, once it has read the other's close. */
static void leave_in_time_wait(int listener)
{
	const struct kelp_tuple key = tuple_of(IPPROTO_TCP, "127.0.0.1", TIME_WAITING, EXACT4);
	const int client = make_socket(key, (struct kelp_socket){ .state = BPF_TCP_TIME_WAIT });
	const int server = accept(listener, NULL, NULL);
	char byte;

	shutdown(client, SHUT_WR);
	assert_int_equal(read(server, &byte, 1), 0);
	close(server);
	assert_int_equal(read(client, &byte, 1), 0);
}

static void make_sockets(void)
{
	const struct kelp_socket plain = { 0 }, marked = { .mark = 77, .priority = 3 };

	for (u8 protocol = IPPROTO_TCP; protocol;
	     protocol = protocol == IPPROTO_TCP ? IPPROTO_UDP : 0) {
		const int exact = make_socket(tuple_of(protocol, "127.0.0.1", EXACT4, 0), marked);

		make_socket(tuple_of(protocol, "0.0.0.0", ANY4, 0), plain);
		make_socket(tuple_of(protocol, "::", DUAL, 0), plain);
		make_socket(tuple_of(protocol, "::", ONLY6, 0),
			    (struct kelp_socket){ .is_ipv6_only = 1 });
		make_socket(tuple_of(protocol, "127.0.0.1", ESTABLISHED, ANY4), marked);
		make_socket(tuple_of(protocol, "::1", ESTABLISHED6, ONLY6), plain);
		if (protocol == IPPROTO_TCP)
			leave_in_time_wait(exact);
	}
	/* Such a listener keeps a connection as a request until data comes. */
	set_option(make_socket(tuple_of(IPPROTO_TCP, "127.0.0.1", DEFERRED, 0), marked),
		   IPPROTO_TCP, TCP_DEFER_ACCEPT, 600);
	make_socket(tuple_of(IPPROTO_TCP, "127.0.0.1", REQUESTING, DEFERRED), plain);
	list_socket(tuple_of(IPPROTO_TCP, "127.0.0.1", DEFERRED, REQUESTING),
		    (struct kelp_socket){ .state = BPF_TCP_NEW_SYN_RECV });
}

static void start(void **state)
{
	descriptor_count = 0;
	enter_network();
	compare_open(&comparison, TEST_PROG("calls/network"),
		     &(struct kelp_options){ .program = *state });
	make_sockets();
}

static void finish(void)
{
	compare_close(&comparison);
	while (descriptor_count)
		close(descriptors[--descriptor_count]);
}

static struct dialogue ask(struct dialogue dialogue)
{
	static const u8 frame[100] = { [12] = 0x08, 0x06 };
	static char name[128];
	const u32 zero = 0;

	snprintf(name, sizeof(name), "question %u, size %u, ports %u and %u", dialogue.question,
		 dialogue.size, ntohs(dialogue.tuple.ipv4.sport), ntohs(dialogue.tuple.ipv4.dport));
	comparison.case_name = name;
	assert_int_equal(compare_update(&comparison, ".bss", &zero, &dialogue, 0), 0);
	compare_run(&comparison, &(struct frame){ frame, sizeof(frame), 0, 0 }, 1);
	assert_int_equal(compare_lookup(&comparison, ".bss", &zero, &dialogue), 0);
	return dialogue;
}

/* About a packet to 127.0.0.@host, or to ::1 for 0. */
static struct dialogue about(enum question question, u8 host, u16 from, u16 to)
{
	struct dialogue dialogue = { question, sizeof(dialogue.tuple.ipv4),
				     .args = { BPF_F_CURRENT_NETNS } };

	if (host) {
		dialogue.tuple.ipv4 =
			(typeof(dialogue.tuple.ipv4)){ htonl(INADDR_LOOPBACK),
						       htonl(INADDR_LOOPBACK - 1 + host),
						       htons(from), htons(to) };
		return dialogue;
	}
	dialogue.size = sizeof(dialogue.tuple.ipv6);
	dialogue.tuple.ipv6 = (typeof(dialogue.tuple.ipv6)){
		{ [3] = htonl(1) }, { [3] = htonl(1) }, htons(from), htons(to)
	};
	return dialogue;
}

static void lookups_and_casts(void **state)
{
	static const u16 ports[][2] = {
		{ STRANGER, ANY4 },	   { STRANGER, EXACT4 },      { STRANGER, DUAL },
		{ STRANGER, ONLY6 },	   { STRANGER, UNUSED_PORT }, { ANY4, ESTABLISHED },
		{ STRANGER, ESTABLISHED }, { ONLY6, ESTABLISHED6 },   { EXACT4, TIME_WAITING },
		{ REQUESTING, DEFERRED },
	};
	static const enum question questions[] = { ASK_TCP, ASK_ANY_TCP, ASK_UDP, ASK_CASTS };
	u32 states = 0;

	start(state);
	for (size_t q = 0; q < ARRAY_SIZE(questions); q++)
		for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
			for (u8 host = 0; host <= 2; host++)
				states |=
					BIT(ask(about(questions[q], host, ports[i][0], ports[i][1]))
						    .found.state);
	assert_int_equal(states, BIT(0) | BIT(BPF_TCP_ESTABLISHED) | BIT(BPF_TCP_TIME_WAIT) |
					 BIT(BPF_TCP_CLOSE) | BIT(BPF_TCP_LISTEN) |
					 BIT(BPF_TCP_NEW_SYN_RECV));
	for (u32 flaw = 0; flaw < 4; flaw++) {
		struct dialogue dialogue = about(ASK_TCP, 1, STRANGER, ANY4);

		dialogue.size += flaw == 0;
		dialogue.args[0] = flaw == 1 ? 5 : flaw == 2 ? BIT(40) : dialogue.args[0];
		dialogue.args[1] = flaw == 3;
		assert_int_equal(ask(dialogue).found.state, 0);
	}
	finish();
}

/* The kernel takes a socket's descriptor, and kelp its cookie. Those count from 1 here. */
static void maps_of_sockets(void **state)
{
	static const char *const maps[] = { "sockets", "socket_hash" };
	static const u32 chosen[] = { 0, 4 }; /* a listener, and a connection */
	u32 found = 0;

	start(state);
	for (u32 n = 0; n < 2 * 3; n++) {
		const u32 key = n / 2, map = compare_find_map(&comparison, maps[n % 2]);

		if (key < ARRAY_SIZE(chosen)) {
			assert_int_equal(kernel_map_update(&comparison.kernel, map, &key,
							   &(u64){ descriptors[chosen[key]] },
							   BPF_ANY),
					 0);
			list(maps[n % 2], &key, sizeof(key), &(u64){ chosen[key] + 1 },
			     sizeof(u64));
		}
		found += !!ask((struct dialogue){ ASK_MAPPED, .args = { n % 2, 0, key } })
				   .found.state;
		compare_delete(&comparison, maps[n % 2], &key);
		found += !!ask((struct dialogue){ ASK_MAPPED, .args = { n % 2, 0, key } })
				   .found.state;
	}
	assert_int_equal(found, 4);
	finish();
}

/* With a segment size behind a NOP, unless that is 0. */
static struct dialogue syn(enum question question, u16 port, u8 version, u16 segment_size)
{
	struct dialogue dialogue = about(question, 1, STRANGER, port);
	const u8 options[] = { TCPOPT_NOP, TCPOPT_MAXSEG, TCPOLEN_MAXSEG, segment_size >> 8,
			       (u8)segment_size };

	dialogue.size = (segment_size ? 28 : 20) - (question == ASK_COOKIE);
	dialogue.args[0] = version == 6;
	dialogue.ip[0] = version << 4 | 5;
	memcpy(dialogue.tcp, "\x12\x34\x00\x50\xff\xff\xff\xff", 8);
	dialogue.tcp[12] = (segment_size ? 7 : 5) << 4;
	dialogue.tcp[13] = TH_SYN;
	memcpy(dialogue.tcp + 20, options, sizeof(options));
	return dialogue;
}

/* The cookies themselves depend on a secret. Their segment sizes and their checks are compared. */
static void syn_cookies(void **state)
{
	static const u16 sizes[] = { 0, 100, 536, 1219, 1300, 1420, 1439, 1440, 1460, 9000 };
	static const u16 listeners[] = { ANY4, DUAL };
	const struct kelp_socket flooded = { .uses_syncookies = 1 };
	u32 accepted = 0;

	start(state);
	assert_int_equal(ask(syn(ASK_COOKIE, ANY4, 4, 0)).results[0], -ENOENT);
	set_syncookies("2");
	list_socket(tuple_of(IPPROTO_TCP, "0.0.0.0", ANY4, 0), flooded);
	list_socket(tuple_of(IPPROTO_TCP, "::", DUAL, 0), flooded);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (u8 version = 4; version <= 6; version++) {
			struct dialogue wrong = syn(ASK_RAW_COOKIE, 0, version, sizes[i]);

			accepted += !ask(wrong).results[1];
			wrong.size += 4;
			assert_int_equal(ask(wrong).results[0], -EINVAL);
			for (size_t j = 0; j < ARRAY_SIZE(listeners); j++)
				accepted += !ask(syn(ASK_COOKIE, listeners[j], version, sizes[i]))
						     .results[1];
		}
	}
	assert_int_equal(accepted, 6 * ARRAY_SIZE(sizes));
	finish();
}

static void interfaces(void **state)
{
	static const u32 lengths[] = { 0, LOOPBACK_MTU, LOOPBACK_MTU + 1, UINT32_MAX };
	static const s32 changes[] = { 0, -1, 1, LOOPBACK_MTU - 86, LOOPBACK_MTU - 85 };
	static const u32 indexes[] = { 0, 1, 999 };
	u64 results = 0;

	start(state);
	list(KELP_INTERFACES, &(u32){ 1 }, sizeof(u32), &(struct kelp_interface){ LOOPBACK_MTU },
	     sizeof(struct kelp_interface));
	for (u32 n = 0; n < 4 * 5 * 3 * 3; n++)
		results |= BIT(ask((struct dialogue){ ASK_MTU, lengths[n % 4],
						      .args = { indexes[n / 4 % 3],
								changes[n / 12 % 5], n / 60 } })
				       .results[0] +
			       EINVAL);
	assert_int_equal(results, BIT(0) | BIT(EINVAL - ENODEV) | BIT(EINVAL) | BIT(EINVAL + 1));
	for (u32 n = 0; n < 2 * 24; n++)
		ask((struct dialogue){ ASK_NEIGHBOUR, n / 2, .args = { n % 2 } });
	finish();
}

#define FOR_BOTH(test)                                               \
	{ #test " in XDP", test, NULL, NULL, (void *)"xdp_answer" }, \
		{ #test " in tc", test, NULL, NULL, (void *)"tc_answer" }

int main(void)
{
	const struct CMUnitTest tests[] = { FOR_BOTH(lookups_and_casts), FOR_BOTH(maps_of_sockets),
					    FOR_BOTH(syn_cookies), FOR_BOTH(interfaces) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
