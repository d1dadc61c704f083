/* Building capture files field by field, and collecting the packets that a reader finds in them. */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"
#include "cli/feed/inputs.h"

#define PCAP_MICRO 0xa1b2c3d4
#define PCAP_NANO 0xa1b23c4d
#define PCAP_PATCHED 0xa1b2cd34

struct capture_file {
	struct bytes bytes;
	bool swapped;
	size_t block_start;
};

void file_put32(struct capture_file *file, u32 value);

void file_pcap_header(struct capture_file *file, u32 magic, u16 minor, u32 snap_length, u32 type);
void file_pcap_record(struct capture_file *file, u32 seconds, const void *data, u32 length);

/* Each of these begins a pcapng block, which takes options until file_end_block(). */
void file_block(struct capture_file *file, u32 type);
void file_section(struct capture_file *file);
void file_interface(struct capture_file *file, u16 type, u32 snap_length);
void file_packet(struct capture_file *file, u32 interface, u64 ticks, const void *data, u32 length);
void file_simple_packet(struct capture_file *file, const void *data, u32 length, u32 wire_length);
void file_option(struct capture_file *file, u16 code, const void *value, u16 length);
void file_end_block(struct capture_file *file);

/* Writes the file to the scratch folder, empties @file, and returns the path. */
const char *file_save(struct capture_file *file, const char *name);

struct found_packet {
	struct kelp_packet packet; /* owns its data */
	int dlt;
	bool swapped;
};

struct found {
	struct found_packet *packets;
	size_t count;
	bool is_whole; /* the reader reported nothing */
};

/* For a capture_job whose callbacks run nothing: gives each link a handle, as a pass needs. */
int open_idle_link(void *context, struct capture_link *link);
void close_idle_link(void *context, struct capture_link *link);

/* Also copies every packet to @output, unless that is NULL. */
struct found read_with_kelp(const char *path, const char *output);
struct found read_with_libpcap(const char *path);
void found_release(struct found *found);

/* The first @count packets agree in link type, time, lengths and bytes. */
void assert_same_packets(const struct found *a, const struct found *b, size_t count);
void assert_same_files(const char *a, const char *b);
