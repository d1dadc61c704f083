/* Filling the dictionary from a program's code, and from its maps and globals. */
#pragma once

#include "cli/fuzz/subject.h"
#include "cli/mutator/dictionary.h"

/*
 * The code of all subjects comes before any data. This also notes what each of the subject's
 * branches tests, and returns an enum exit_status.
 */
int constants_from_code(struct dictionary *dictionary, struct subject *subject);
void constants_from_data(struct dictionary *dictionary, const struct subject *subject);
