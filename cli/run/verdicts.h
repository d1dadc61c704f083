/* What each type of program means by its verdicts. */
#pragma once

#include "base/types.h"
#include "kelp.h"

enum { MAX_VERDICT_CLASSES = 11 };

struct verdict_class {
	const char *name;
	bool passes; /* the packet goes on, and so to the file of -w */
	bool redirects;
	bool is_fault; /* the program says that it went wrong, or says nothing valid */
};

struct verdict_scheme {
	const char *type_name;
	bool needs_ethernet;
	bool trims; /* the verdict is the number of bytes to keep */
	u32 lowest; /* the verdict of the first class; the next ones follow it */
	u32 last;   /* the class that takes all remaining verdicts */
	struct verdict_class classes[MAX_VERDICT_CLASSES];
};

const struct verdict_scheme *verdict_scheme(enum kelp_type type);

static inline u32 verdict_classify(const struct verdict_scheme *scheme, u32 verdict)
{
	return MIN(verdict - scheme->lowest, scheme->last);
}
