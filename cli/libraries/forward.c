#include "cli/libraries/forward.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "cli/report.h"

void *library_find(void *_Atomic *known, const char *soname, const char *name)
{
	void *library;

	if (*known)
		return *known;
	library = dlopen(soname, RTLD_LAZY);
	*known = library ? dlsym(library, name) : NULL;
	if (!*known)
		exit(report_usage("%s", dlerror()));
	return *known;
}
