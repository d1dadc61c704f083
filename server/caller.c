/* Taking from a caller's memory, and writing its log. */
#include <ctype.h>

#include "server/state.h"

enum { PAGE_BYTES = 4096, LOG_LEVELS = 15 };

int caller_read(const struct caller *caller, void *own, u64 address, size_t size)
{
	return !size || caller->copy(caller, FROM_CALLER, own, address, size) ? 0 : -EFAULT;
}

int caller_write(const struct caller *caller, u64 address, const void *own, size_t size)
{
	return !size || caller->copy(caller, TO_CALLER, (void *)own, address, size) ? 0 : -EFAULT;
}

/* It reads no further page than it must, since that may not be there. */
int caller_read_text(const struct caller *caller, u64 address, char *text, size_t size)
{
	enum { USUAL = 256 };

	for (size_t done = 0, step; done < size; done += step) {
		step = MIN(MIN(PAGE_BYTES - (address + done) % PAGE_BYTES, USUAL), size - done);
		if (caller_read(caller, text + done, address + done, step))
			return -EFAULT;
		if (memchr(text + done, '\0', step))
			return 0;
	}
	return -ENAMETOOLONG;
}

void *caller_fetch(const struct caller *caller, u64 address, size_t size)
{
	void *copy = malloc(MAX(size, 1));

	if (!copy || !caller_read(caller, copy, address, size))
		return copy;
	free(copy);
	errno = EFAULT;
	return NULL;
}

int caller_check_tail(const struct caller *caller, u64 address, size_t known, u32 size)
{
	u8 tail[PAGE_BYTES];

	if (size > PAGE_BYTES)
		return -E2BIG;
	if (size <= known)
		return 0;
	if (caller_read(caller, tail, address + known, size - known))
		return -EFAULT;
	return bytes_are_zero(tail, size - known) ? 0 : -E2BIG;
}

bool name_is_valid(const char name[BPF_OBJ_NAME_LEN])
{
	for (size_t i = 0; i < BPF_OBJ_NAME_LEN; i++) {
		if (!name[i])
			return true;
		if (!isalnum((u8)name[i]) && name[i] != '_' && name[i] != '.')
			return false;
	}
	return false;
}

bool log_is_valid(struct log log)
{
	return !log.address == !log.size && (log.level || !log.address) &&
	       log.level <= LOG_LEVELS && log.size <= UINT32_MAX >> 2;
}

int log_write(const struct bpf_call *call, struct log log, const char *text, int result)
{
	const u32 needed = (u32)strlen(text) + 1, fits = MIN(needed, log.size);
	int err = 0;

	if (!log.level)
		return result;
	if (call->size >= log.true_size_at + sizeof(needed))
		err = caller_write(call->caller, call->address + log.true_size_at, &needed,
				   sizeof(needed));
	if (!err && fits)
		err = caller_write(call->caller, log.address, text, fits - 1) ?:
			      caller_write(call->caller, log.address + fits - 1, "", 1);
	return err ?: (fits && fits < needed ? -ENOSPC : result);
}
