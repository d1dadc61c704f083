#include "fuzz/oracles/receiver.h"

void receiver_take(struct receiver *receiver, u32 place, const u8 *bytes, u32 size, u32 seen)
{
	for (u32 i = 0, at = place; i < size; i++, at++) {
		if (at < receiver->next || (receiver->has[at] && !receiver->last_wins))
			continue;
		receiver->bytes[at] = bytes[i];
		receiver->has[at] = true;
		receiver->was_hidden[at] = i >= seen;
	}
	while (receiver->next < MAX_RECEIVED && receiver->has[receiver->next])
		receiver->next++;
}

bool receiver_has_seen_string(const struct receiver *receiver, const char *string)
{
	const size_t length = strlen(string);

	for (u32 at = 0; at + length <= receiver->next; at++)
		if (!memcmp(receiver->bytes + at, string, length) &&
		    !memchr(receiver->was_hidden + at, true, length))
			return true;
	return false;
}
