/* Files in memory, which hold all that host and worker share. */
#pragma once

#include "base/error.h"
#include "engine/request.h"

/* A new memfd of @size zeroed bytes that can still be sealed, or a negative errno. */
int memory_file_create(const char *name, size_t size, struct kelp_error *error);

/*
 * Maps the new memfd @fd and fixes its size. With @is_read_only, no other mapping
 * can write it. Returns NULL with @error filled in.
 */
void *memory_file_share(int fd, size_t size, bool is_read_only, struct kelp_error *error);

/* A new memfd that holds @image for good and may be executed, or a negative errno. */
int memory_file_of_program(const char *name, struct span image, struct kelp_error *error);

/* Makes one whose size is fixed, for workers alone to map. */
int memory_file_sealed(const char *name, size_t size, struct kelp_error *error);
