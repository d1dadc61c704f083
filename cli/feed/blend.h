/*
 * Making one capture of many: copies records from the files' chunks to one chunk, in the form
 * that the outputs are to have.
 *
 * Files that are all pcap of one link type stay pcap, with the finest time and the longest snap
 * length among them. A lone pcapng file stays as it is. Anything else becomes one section of
 * pcapng in this machine's byte order, in which interfaces that are described alike are one.
 */
#pragma once

#include "cli/feed/section.h"

/* What the headers that have been seen so far have in common. Zeroed, there have been none. */
struct shape {
	bool has_pcap, has_pcapng;
	bool is_mixed;		   /* pcap with more than one link type */
	struct pcap_header header; /* that would do for all the pcap */
	u32 snap_length;	   /* the longest of any kind */
};

void shape_add_headers(struct shape *shape, const struct chunk *chunk);
void shape_add(struct shape *shape, const struct shape *other);

/* What the blend knows of the part that one file has come to. Zeroed, it has not begun. */
struct origin {
	const struct format *format;
	struct pcap_header header;
	u64 serial;		 /* of the part */
	struct bytes interfaces; /* a u32 for each: its number in the blend's section */
	bool is_renumbered;	 /* or changed in some other way that its packets must follow */
};

enum blend_form {
	BLEND_UNWRITTEN, /* there is no output, so any form will do */
	BLEND_PCAP,
	BLEND_AS_IT_IS, /* pcapng */
	BLEND_SECTION,
};

struct blend {
	enum blend_form form;
	struct shape shape;
	bool has_header;
	u64 parts;
	struct section section;

	struct links *all_links;
	struct capture_link *links[2 * MAX_LINKS]; /* that have been described, in that order */
	size_t link_count;
};

void blend_start(struct blend *blend, struct links *links, enum blend_form form,
		 const struct shape *shape);
void blend_release(struct blend *blend);

const struct format *blend_format(const struct blend *blend);

/* Whether the records of this origin need no change, but for its headers. */
bool blend_keeps_records(const struct blend *blend, const struct origin *origin);

/* Each adds a record of @from to @to, or returns false if that takes an empty chunk. */
bool blend_note(struct blend *blend, struct origin *origin, const struct chunk *from, size_t index,
		struct chunk *to);
bool blend_packet(struct blend *blend, struct origin *origin, const struct chunk *from,
		  size_t index, struct chunk *to);

/* Gives the empty chunk @to what makes a capture of no packets whole, if none has come. */
void blend_finish(struct blend *blend, struct chunk *to);
