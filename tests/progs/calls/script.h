/* How a test tells helpers.bpf.c which helpers to call, and learns what they did. */
#pragma once

enum { SCRIPT_STEPS = 4, SCRIPT_BYTES = 64 };

struct step {
	unsigned long long helper; /* its number, or 0 for none */
	unsigned long long args[4];
};

/* What a program can see of its packet. */
struct view {
	unsigned len, protocol, pkt_type, hash, ifindex;
	unsigned vlan_present, vlan_tci, vlan_proto, tstamp_type;
	unsigned long long tstamp;
};

struct script {
	struct step steps[SCRIPT_STEPS];
	unsigned char buffer[SCRIPT_BYTES]; /* every helper's memory argument */
	long long results[SCRIPT_STEPS];
	struct view views[SCRIPT_STEPS]; /* after each step */
};

/* Steps that are not one helper. */
enum { STEP_LEGACY_LOAD = 1000, STEP_UPDATE_THEN_READ };
