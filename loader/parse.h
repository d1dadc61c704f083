#pragma once

#include "loader/loader.h"

/* Reads the first of the loader's files. With @map, it is bpftool's dump of that one. */
bool parse_file(struct kelp_loader *loader, const char *map);
