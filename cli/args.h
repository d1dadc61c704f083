/* The command line: one table of options, from which each command takes its own. */
#pragma once

#include <stdio.h>

#include "base/types.h"
#include "kelp.h"

/*
 * A letter of 0 means no short form. Rows may share a letter if no command takes both. A value of
 * NULL means that the option takes none. One that ends in "..." may be given many times, and one
 * of the form NAME=VALUE once for each name.
 */
/*	       name, letter, long name, value, help */
#define CLI_OPTIONS(OPTION)                                                                        \
	OPTION(READ, 'r', "read", "FILE...", "read captures or folders; - is standard input")      \
	OPTION(FILE_LIST, 'V', "file-list", "FILE", "read the captures that this file lists")      \
	OPTION(FROM, 0, "from", "TIME", "leave out packets before this time")                      \
	OPTION(TO, 0, "to", "TIME", "leave out packets from this time on")                         \
	OPTION(INTERFACE, 'i', "interface", "IFACE", "capture from this interface until Ctrl-C")   \
	OPTION(LIST_INTERFACES, 'D', "list-interfaces", NULL, "list what -i can capture from")     \
	OPTION(DIRECTION, 'Q', "direction", "WAY", "capture in, out or inout (the default)")       \
	OPTION(LINK_TYPE, 'y', "linktype", "TYPE", "capture, or compile, for this link type")      \
	OPTION(USER, 'Z', "relinquish-privileges", "USER",                                         \
	       "go on as this user once the interface is open")                                    \
	OPTION(SNAP_LENGTH, 's', "snapshot-length", "N", "write at most N bytes of a packet")      \
	OPTION(NO_PROMISCUOUS, 'p', "no-promiscuous-mode", NULL,                                   \
	       "leave the interface's mode alone")                                                 \
	OPTION(BUFFER_SIZE, 'B', "buffer-size", "KB",                                              \
	       "the kernel's capture buffer (default 32768)")                                      \
	OPTION(PACKET_BUFFERED, 'U', "packet-buffered", NULL, "pass live packets on at once")      \
	OPTION(LINE_BUFFERED, 'l', "line-buffered", NULL,                                          \
	       "hold no printed line back, as kelp never does")                                    \
	OPTION(NUMERIC, 'n', "numeric", NULL, "show addresses as numbers, as kelp always does")    \
	OPTION(WRITE, 'w', "write", "FILE", "write packets to this file; - is standard output")    \
	OPTION(FILE_SIZE, 'C', "file-size", "MB", "start a new file after so many million bytes")  \
	OPTION(FILE_SECONDS, 'G', "file-seconds", "N",                                             \
	       "start one every N seconds; -w takes strftime's %")                                 \
	OPTION(FILE_COUNT, 'W', "file-count", "N", "with -C reuse N files; with -G stop after N")  \
	OPTION(LIMIT, 'c', "limit", "N", "stop after N matching packets")                          \
	OPTION(COUNT, 0, "count", NULL, "print only the number of matching packets")               \
	OPTION(EXPR_FILE, 'F', "file", "FILE", "read the expression from this file")               \
	OPTION(RULES, 0, "rules", "FILE", "select by this file's lines of NAME: EXPRESSION")       \
	OPTION(DEEP, 0, "deep", NULL, "let the expression look inside tags and tunnels")           \
	OPTION(CONTAINS, 0, "contains", "TEXT...", "select packets in which this text ends")       \
	OPTION(STRINGS, 0, "strings", "FILE", "the same for each line of this file")               \
	OPTION(IGNORE_CASE, 0, "ignore-case", NULL, "find ASCII letters in either case")           \
	OPTION(WHOLE_FLOWS, 0, "whole-flows", NULL, "select all packets of a selected one's flow") \
	OPTION(HOLD, 0, "hold", "MIB", "how much of a pipe that holds back (default 256)")         \
	OPTION(TIME_STYLE, 't', "time-style", NULL,                                                \
	       "no time; -tt seconds; -ttt gaps; -ttttt since the first")                          \
	OPTION(LINK_HEADER, 'e', "link-header", NULL, "print Ethernet addresses")                  \
	OPTION(QUIET, 'q', "quiet", NULL, "print shorter lines")                                   \
	OPTION(MORE, 'v', "verbose", NULL, "accepted for tcpdump's sake; the line stays the same") \
	OPTION(HEX, 'x', "hex", NULL, "print the bytes in hex; -xx with the link's header")        \
	OPTION(HEX_TEXT, 'X', "hex-ascii", NULL, "the same, beside their text; also -XX")          \
	OPTION(TEXT, 'A', "ascii", NULL, "print the bytes as text")                                \
	OPTION(CODE, 'd', "dump-code", NULL,                                                       \
	       "print classic BPF and stop; -dd in C; -ddd in numbers")                            \
	OPTION(NANO, 0, "nano", NULL, "print and write timestamps in nanoseconds")                 \
	OPTION(OUTPUT, 'o', "output", "FILE", "write the result to this file")                     \
	OPTION(MEM, 0, "mem", "HEX", "run once on these bytes and print r0")                       \
	OPTION(VERDICTS, 0, "verdicts", "FILE", "write each packet's verdict, one a line")         \
	OPTION(MAPS, 0, "maps", "FILE...",                                                         \
	       "fill maps from JSON, or from bpftool's dump; also MAP=FILE")                       \
	OPTION(DUMP, 0, "dump", "FILE", "write maps and globals as JSON at the end")               \
	OPTION(SAVE, 0, "save", "FILE", "save all state at the end, and leave flows asleep")       \
	OPTION(RESTORE, 0, "restore", "FILE", "go on from the state that --save wrote")            \
	OPTION(PRINT, 0, "print", "MAP", "print this map as a table at the end")                   \
	OPTION(SORT, 0, "sort", "COLUMN", "sort that table by this column, the greatest first")    \
	OPTION(TOP, 0, "top", "N", "print only its first N rows")                                  \
	OPTION(CSV, 0, "csv", NULL, "write that table, or else the events, as CSV")                \
	OPTION(AS, 0, "as", "PLACE=FORM", "show a member as ipv4, ipv6, mac, htons, hex, ...")     \
	OPTION(MAP_SIZE, 0, "map-size", "MAP=N", "set a map's max_entries")                        \
	OPTION(RELOAD, 0, "reload", NULL, "with -i, read --maps again on SIGHUP")                  \
	OPTION(STATS, 0, "stats", "SECONDS", "print the summary so far at this interval")          \
	OPTION(JOBS, 'j', "jobs", "N", "spread flows over N CPUs that share the maps")             \
	OPTION(SHARD, 0, "shard", "I/N", "take only share I of the flows, from 1 to N")            \
	OPTION(THEN, 0, "then", "PROG[:NAME]...",                                                  \
	       "give the packets that pass to this program too")                                   \
	OPTION(DROPPED, 0, "dropped", "FILE", "write dropped packets to this file")                \
	OPTION(EVENTS, 0, "events", "FILE", "write events and bpf_printk here, as JSON lines")     \
	OPTION(EVENT_TYPE, 0, "event-type", "MAP=STRUCT", "decode a map's events as this struct")  \
	OPTION(TRACE, 0, "trace", "LIST...", "show how the program decided packets such as 1,5-9") \
	OPTION(COVERAGE, 0, "coverage", "FILE", "write the lines and branches that ran, for lcov") \
	OPTION(LIBERTIES, 0, "liberties", "WHAT",                                                  \
	       "name (the default), refuse or allow what Linux would refuse")                      \
	OPTION(PRINTK, 0, "printk", "FILE", "write what bpf_printk prints to this file")           \
	OPTION(FUEL, 0, "fuel", "N", "limit the work that loops may do on one packet")             \
	OPTION(MEMORY_LIMIT, 0, "memory-limit", "MIB",                                             \
	       "limit maps, heap, flows, events and code together")                                \
	OPTION(HEAP_LIMIT, 0, "heap-limit", "MIB", "limit the heap's live objects (default 256)")  \
	OPTION(SEED, 0, "seed", "N", "seed bpf_get_prandom_u32")                                   \
	OPTION(FLOW_LIMIT, 0, "flow-limit", "N", "keep this many flows at once")                   \
	OPTION(FLOW_TIMEOUT, 0, "flow-timeout", "SECONDS", "end a flow that is silent this long")  \
	OPTION(INGRESS, 0, "ingress", "N", "the receiving interface's index (default 1)")          \
	OPTION(CONTEXT, 0, "context", "FIELD=VALUE",                                               \
	       "give each packet this mark, cb0, vlan_tci, meta...")                               \
	OPTION(CONTEXTS, 0, "contexts", "FILE",                                                    \
	       "write each packet's context after the run, as JSON lines")                         \
	OPTION(HEADROOM, 0, "headroom", "N",                                                       \
	       "bytes that a packet may grow in front (default: as in Linux)")                     \
	OPTION(TAILROOM, 0, "tailroom", "N", "bytes that it may grow behind")                      \
	OPTION(FOLDER, 'o', "folder", "DIR", "keep the job here, and go on from what is here")     \
	OPTION(TIME, 0, "time", "SECONDS", "search for this long, and not until Ctrl-C")           \
	OPTION(FIRST, 0, "first", NULL, "stop at the first finding")                               \
	OPTION(REACH, 0, "reach", "[FILE:]LINE...", "find packets that run this line")             \
	OPTION(AGAINST, 0, "against", "PROG", "find packets that this version treats otherwise")   \
	OPTION(DROPS, 0, "drops", "EXPRESSION", "the packets that the program should drop")        \
	OPTION(IGNORE, 0, "ignore", "KIND...", "leave out the findings of this kind")              \
	OPTION(JSON, 0, "json", NULL, "report in JSON")                                            \
	OPTION(VERBOSE, 'v', "verbose", NULL, "list the state at each instruction")                \
	OPTION(EXPRESSION, 'e', "expression", NULL,                                                \
	       "take PROG as a tcpdump expression, for Ethernet")                                  \
	OPTION(IR, 0, "ir", NULL, "show the compiler's optimised IR")                              \
	OPTION(NATIVE, 0, "native", NULL, "show the machine code")                                 \
	OPTION(TARGET, 0, "target", "ARCH", "compile for x86_64 or arm64")                         \
	OPTION(PROGRAM, 0, "program", "NAME", "choose one of an object's programs")                \
	OPTION(TYPE, 0, "type", "TYPE", "the program's type: xdp, tc, socket or raw")              \
	OPTION(BTF, 0, "btf", "FILE", "take a kernel's types from this file, for CO-RE")           \
	OPTION(GUARD, 0, "guard", NULL, "test at run time the bounds that cannot be proved")       \
	OPTION(LINUX, 0, "linux", NULL, "also name what Linux would refuse, and fail on that")     \
	OPTION(ENGINE, 0, "engine", "ENGINE", "jit (the default) or interp")                       \
	OPTION(NO_LANES, 0, "no-lanes", NULL, "compile scalar code only")                          \
	OPTION(NO_FEEDBACK, 0, "no-feedback", NULL, "compile once, and not again for the traffic") \
	OPTION(NO_SANDBOX, 0, "no-sandbox", NULL, "verify, compile and run in this process")       \
	OPTION(NAME_CODE, 0, "name-code", NULL, "name compiled code for perf and gdb, in /tmp")    \
	OPTION(HELP, 'h', "help", NULL, "show this help")

#define AS_OPTION_ID(name, letter, long_name, value, help) OPT_##name,
enum option_id { CLI_OPTIONS(AS_OPTION_ID) OPTION_COUNT };

/* A list of options, which OPTION_COUNT ends. */
#define OPTIONS(...) ((const enum option_id[]){ __VA_ARGS__, OPTION_COUNT })
#define PROGRAM_OPTIONS OPT_PROGRAM, OPT_TYPE, OPT_BTF
#define ENGINE_OPTIONS OPT_ENGINE, OPT_NO_LANES, OPT_NO_FEEDBACK, OPT_NO_SANDBOX, OPT_NAME_CODE

struct args {
	/* Each option's last value, "" for one that takes none, or NULL if it was not given. */
	const char *option[OPTION_COUNT];
	/* How often each was given, so 3 for -ttt, and all its values in order, if it takes any. */
	int times[OPTION_COUNT];
	const char **values[OPTION_COUNT];
	char **operands;
	int operand_count;
	/* What --program, --type, --target and the other ENGINE_OPTIONS ask for. */
	struct kelp_options kelp;
};

struct command {
	const char *name;
	const char *synopsis; /* what follows the name in a usage line */
	const char *summary;
	const enum option_id *options;	     /* OPTIONS() that it takes */
	const char *operand;		     /* the name of its one operand; NULL for any number */
	bool takes_examples;		     /* by name, as that operand */
	bool takes_expression;		     /* in any operands after that one */
	bool takes_command;		     /* whose own options follow the first operand */
	int (*run)(const struct args *args); /* returns an enum exit_status */
};

/* @argv begins with the command's name. Returns STATUS_DONE, or reports bad usage. */
int args_parse(const struct command *command, int argc, char **argv, struct args *args);
void args_release(struct args *args); /* even after a failure */

/* Takes a decimal number, or reports bad usage. An option that was not given leaves @value. */
int args_number(const struct args *args, enum option_id id, u64 min, u64 max, u64 *value);

struct choice {
	const char *name; /* NULL after the last */
	u32 value;
};

/* Adds the value that option @id names, if it was given, to @result; or reports bad usage. */
int args_choose(const struct args *args, enum option_id id, const struct choice *choices,
		u32 *result);

#define FLOW_OPTIONS OPT_FLOW_LIMIT, OPT_FLOW_TIMEOUT

/* Takes those, or reports bad usage. One that was not given leaves its member. */
int args_flows(const struct args *args, struct kelp_options *options);

/* The first of @options that was given, or OPTION_COUNT. */
enum option_id args_first_given(const struct args *args, const enum option_id *options);

/* Reports bad usage if one of @options was given; @reason follows its name. */
int args_refuse(const struct args *args, const enum option_id *options, const char *reason);

/* An option's long name, without the dashes. */
const char *args_name(enum option_id id);

void args_print_help(const struct command *command);

/* For kelp_options.spare, or NULL. If no worker can start, the open will say why. */
struct kelp_spare *args_start_spare(const struct args *args);
