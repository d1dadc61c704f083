/* What the search's program and the command say to each other. */
#pragma once

/* A verdict is these bits under a number, from 1: that of the packet's flow, or its datagram. */
enum {
	SEARCH_MATCH = 1 << 0,
	SEARCH_FRAGMENT = 1 << 1,
	SEARCH_NUMBER_SHIFT = 2,
	SEARCH_MAX_NUMBER = (1 << 30) - 1,
	SEARCH_OUT_OF_NUMBERS = SEARCH_MATCH | SEARCH_FRAGMENT,
};

/* What it is to do. A packet of which it has nothing to tell gets the verdict 0. */
enum search_task {
	SEARCH_EXACTLY = 1 << 0,
	SEARCH_IN_ANY_CASE = 1 << 1,
	SEARCH_NUMBERS_MATCHES = 1 << 2, /* otherwise a whole packet's number is 0 */
	SEARCH_NUMBERS_ALL = 1 << 3,
};

/* An event: the datagram has turned out to belong to the flow. */
struct search_link {
	unsigned int datagram, flow;
};
