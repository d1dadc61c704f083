/* More rows like those of calls.h: the calls that ask about interfaces, sockets and connections. */
#pragma once

/* clang-format off */
#define NETWORK_HELPERS(X) \
	X(redirect_neigh, TC, RUN, NUMBER, (NUM, IN_OR_NULL, NUM)) \
	X(check_mtu, XDP | TC, RUN, NUMBER, (CTX, NUM, ARG_UPDATE, NUM, NUM), .sizes[2] = 4) \
	X(get_socket_cookie, SKB, RUN, NUMBER, (CTX))
/* clang-format on */
