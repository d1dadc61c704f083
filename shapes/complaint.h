/* An error message that may end with the valid choices. */
#pragma once

#include "base/types.h"

struct complaint {
	char text[4000];
	bool has_choices, is_full;
};

void complain(struct complaint *complaint, const char *format, ...) PRINTF_LIKE(2, 3);
void complaint_offer(struct complaint *complaint, const char *choice);
