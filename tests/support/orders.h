/* Driving tests/progs/sharing.bpf.c, on handles that share state. */
#pragma once

#include <linux/types.h>
#include <pthread.h>

#include "kelp.h"
#include "tests/progs/orders.h"
#include "tests/support/test.h"

enum { TEAM = 3 };

/* The flags of each way to run a program. */
extern const u32 order_modes[4];

/* Runs the @tests once in each of those, and leaves its flags in order_mode. */
extern u32 order_mode;
int run_in_each_mode(const struct CMUnitTest *tests, size_t count);

/* In order_mode, and with the program `obey` unless another is named. Fails the test on an error.
 */
struct kelp *open_obeying(struct kelp_options options);

/* A handle and its clones. With @collides, all 4-byte keys have one hash. */
void team_open(struct kelp *team[TEAM], struct kelp_options options, bool collides);
void team_close(struct kelp *team[TEAM]);

/* Runs @work on a thread for each of the TEAM items of @size bytes, and waits for them all. */
void team_work(void *(*work)(void *item), void *items, size_t size);

/* Gives what kelp_run() does, or -EIO if a packet had a status. Any thread may call it. */
int give_orders(struct kelp *kelp, struct order *orders, size_t n, u64 time_ns);

/* The result of one order. */
s64 obey_at(struct kelp *kelp, u64 time_ns, struct order order);
#define OBEY(kelp, ...) obey_at(kelp, 0, (struct order){ __VA_ARGS__, .result = 0 })

/* Does a lookup, an update or a deletion as the host, and leaves the same result. */
void obey_as_host(struct kelp *kelp, struct order *order);

u64 global_of(struct kelp *kelp, const char *name);
