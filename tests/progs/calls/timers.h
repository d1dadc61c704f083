/* What tests send to timers.bpf.c, and what they hear from it. */
#pragma once

enum { TIMER_SLOTS = 64, TIMER_MISSING = 1000 };
enum { IN_ARRAY, IN_HASH, IN_RECENT };
enum { CALLBACK_REPEAT, CALLBACK_DELETE, CALLBACK_HAND_ON, CALLBACK_SPIN };

enum {
	TIMER_IDLE,
	TIMER_PUT, /* a value whose timer repeats every `number` ns, `flags` times */
	TIMER_DELETE,
	TIMER_INIT,
	TIMER_SET,
	TIMER_START,
	TIMER_CANCEL,
};

/* The verdict is the helper's result. */
struct timer_command {
	unsigned short verb, map;
	unsigned int key;
	unsigned long long number, flags;
};

struct firing_record {
	unsigned long long time;
	unsigned int key;
	int result;
};
