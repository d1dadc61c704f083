/* Cutting a sequence down to what a finding needs. */
#pragma once

#include "cli/fuzz/harness.h"

/*
 * The @sequence shows the finding of this @kind and @name, and still does afterwards. Leaves in
 * @symptom how it then does, and returns an enum exit_status.
 */
int shrink_finding(struct harness *harness, struct sequence *sequence,
		   const struct finding_name *name, struct symptom *symptom);
