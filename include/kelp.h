/* SPDX-License-Identifier: MIT */
/*
 * kelp: verified, compiled and sandboxed eBPF packet programs in user space.
 *
 * A handle owns one loaded program with its maps, and is used by one thread at
 * a time. In every structure zero is the default and reserved members are zero.
 * Options may be NULL for all defaults, and an error argument may be NULL.
 */
#ifndef KELP_H
#define KELP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KELP_VERSION "0.1.0"

/* The longest packet that a program is run on. */
#define KELP_MAX_PACKET (1U << 27)

struct kelp;

/* Why a packet got its type's drop verdict in place of the program's own. */
enum kelp_status {
	KELP_STATUS_OK,
	KELP_STATUS_OUT_OF_FUEL,
	KELP_STATUS_BAD_LENGTH, /* over KELP_MAX_PACKET, or not the promised exact_len */
	KELP_STATUS_WORKER_LOST,
};

struct kelp_packet {
	uint8_t *data;	   /* a run may move this within the head room */
	uint32_t len;	   /* bytes at data; a run may change it */
	uint32_t wire_len; /* length before any snapping; 0 means len */
	uint64_t time_ns;  /* what the clock helpers return */
	uint16_t headroom; /* writable bytes before data; follows data and len */
	uint16_t tailroom; /* writable bytes after data + len */
	uint32_t ingress;  /* index of the receiving interface */
	uint32_t redirect; /* out: the target of a redirect verdict */
	uint32_t status;   /* out: enum kelp_status */
	uint64_t reserved;
};

enum kelp_type {
	KELP_TYPE_AUTO, /* from the section name or BTF; raw for assembly and bare instructions */
	KELP_TYPE_XDP,
	KELP_TYPE_TC,
	KELP_TYPE_SOCKET,
	KELP_TYPE_RAW,	   /* r1 points at the bytes, r2 is their length */
	KELP_TYPE_CLASSIC, /* an expression: as raw but read-only, and r3 is the wire length */
};

enum kelp_target {
	KELP_TARGET_HOST,
	KELP_TARGET_X86_64,
	KELP_TARGET_ARM64,
};

enum kelp_flags {
	KELP_IN_PROCESS = 1 << 0,   /* no sandbox: verify, compile and run in the caller */
	KELP_INTERPRET = 1 << 1,    /* run the reference interpreter, not compiled code */
	KELP_NO_LANES = 1 << 2,	    /* compile scalar code only */
	KELP_EXACT_LEN = 1 << 3,    /* every packet is exact_len bytes, and the verifier may know */
	KELP_EXPR_SWAPPED = 1 << 4, /* packets come from a capture in the other byte order */
};

/* A change to a map or a global, made before the program is verified. */
struct kelp_setting {
	const char *name;
	const void *value; /* a global's bytes, or NULL to resize a map */
	size_t size;	   /* of value, or the map's max_entries */
};

struct kelp_options {
	uint32_t flags;	     /* enum kelp_flags */
	uint32_t type;	     /* enum kelp_type */
	const char *program; /* which of an object's programs; needed if it has several */
	const struct kelp_setting *settings;
	uint32_t setting_count;
	uint32_t exact_len; /* with KELP_EXACT_LEN */
	uint64_t fuel;	    /* roughly the instructions that loops may run on one packet */
	uint64_t seed;	    /* for bpf_get_prandom_u32 */
	uint32_t netmask;   /* for "ip broadcast" in an expression, in host order */
	uint32_t target;    /* enum kelp_target, for reports */
	uint64_t reserved[9];
};

enum kelp_error_kind {
	KELP_ERROR_NONE,
	KELP_ERROR_REFUSED,	/* the verifier could not prove the program safe */
	KELP_ERROR_INPUT,	/* a bad argument, file or expression, or one past a limit */
	KELP_ERROR_UNSUPPORTED, /* the program needs something that kelp lacks */
	KELP_ERROR_SYSTEM,	/* memory, I/O or the sandbox failed */
};

struct kelp_error {
	int code;      /* a negative errno */
	uint32_t kind; /* enum kelp_error_kind */
	uint64_t reserved[3];
	char message[4064]; /* for people; a refusal takes several lines */
};

/* Each open returns a handle, or NULL with the error filled in. */
struct kelp *kelp_open_expr(const char *expr, int dlt, const struct kelp_options *options,
			    struct kelp_error *error);
struct kelp *kelp_open_file(const char *path, const struct kelp_options *options,
			    struct kelp_error *error);
void kelp_close(struct kelp *kelp);

/*
 * Runs the program on each packet in order and stores its verdict. Returns 0 or
 * a negative errno. An expression's verdict is nonzero for a match.
 */
int kelp_run(struct kelp *kelp, struct kelp_packet *packets, size_t n, uint32_t *verdicts);

int kelp_map_update(struct kelp *kelp, const char *map, const void *key, size_t key_size,
		    const void *value, size_t value_size);

#ifdef __cplusplus
}
#endif

#endif
