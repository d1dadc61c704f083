/* Telling the further files of `-r *.pcap`, as the shell expands it, from what follows them. */
#pragma once

#include "base/types.h"

/* @word comes straight after the files so far. With @may_be_program, one could come here. */
bool is_further_capture(const char *word, bool may_be_program);
