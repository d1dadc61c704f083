/* The rows of calls.h that only a flow program may call. */
#pragma once

/* clang-format off */
#define FLOW_VIEW(X, id, name, below) \
	X(id, kelp_, name, EVERY, FLOW, NUMBER, (ARG_NONE), .form = FORM_FLOW_VIEW, .limit = (below))

#define FLOW_EXTERNS(X) \
	X(NEXT, kelp_, next, EVERY, SLEEPS, CONTEXT_OR_NULL, (NUM), .form = FORM_SLEEP) \
	FLOW_VIEW(X, DIRECTION, direction, 2) \
	FLOW_VIEW(X, PROTOCOL, protocol, 256) \
	FLOW_VIEW(X, NETWORK_OFFSET, network_offset, 1 << 16) \
	FLOW_VIEW(X, TRANSPORT_OFFSET, transport_offset, 1 << 16) \
	FLOW_VIEW(X, DATAGRAM_END, datagram_end, KELP_MAX_PACKET + 1) \
	FLOW_VIEW(X, ENDING, ending, 256) \
	X(WIRE_LENGTH, kelp_, wire_length, EVERY, FLOW, NUMBER, (ARG_NONE)) \
	X(GET_ENDPOINTS, kelp_, get_endpoints, EVERY, FLOW, NUMBER, (ARG_FILL), \
	  .sizes[0] = ENDPOINTS_SIZE) \
	X(GET_TRANSPORT, kelp_, get_transport, EVERY, PAYLOAD, NUMBER, (ARG_FILL), \
	  .sizes[0] = TRANSPORT_SIZE) \
	X(PAYLOAD_READ, kelp_, payload_read, EVERY, PAYLOAD, NUMBER, (NUM, OUT_OR_EMPTY)) \
	X(PAYLOAD_TO_BYTES, kelp_, payload_to_bytes, EVERY, PAYLOAD | HEAP | SPENDS, NUMBER, \
	  (NUM, ARG_BYTES, NUM, NUM)) \
	X(PAYLOAD_DIFFERS, kelp_, payload_differs, EVERY, PAYLOAD | HEAP | SPENDS, NUMBER, \
	  (NUM, ARG_BYTES, NUM, NUM), .limit = 2) \
	X(STRINGS_FIND_IN_PAYLOAD, kelp_, strings_find_in_payload, EVERY, PAYLOAD | SPENDS, \
	  VALUE_OR_NULL, (ARG_MAP, ARG_UPDATE, NUM, NUM), .map = MAP_OF_STRINGS, \
	  .sizes[1] = SEARCH_SIZE) \
	X(COUNT_STREAM, kelp_, count_stream, EVERY, FLOW, NONE, (NUM))

/* Those that only read a member of struct flows. */
#define FLOW_VIEWS(X) \
	X(DIRECTION, direction, view.direction) \
	X(PROTOCOL, protocol, view.protocol) \
	X(NETWORK_OFFSET, network_offset, view.network) \
	X(TRANSPORT_OFFSET, transport_offset, view.transport) \
	X(DATAGRAM_END, datagram_end, view.end) \
	X(ENDING, ending, ending)
/* clang-format on */
