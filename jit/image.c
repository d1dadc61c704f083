#include "jit/image.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

enum { MAX_CODE_SIZE = 120 << 20 }; /* what an ARM64 jump reaches */

static u8 *find_room(const struct jit_tables *tables, size_t text, size_t size)
{
	const struct code_space *space = tables->space;
	u8 *bytes;

	if (space)
		return text <= space->text_room && size - text <= tables_room(tables) ?
			       space->data - text :
			       NULL;
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		     -1, 0);
	return bytes == MAP_FAILED ? NULL : bytes;
}

int image_write(struct jit_code *image, struct emitter *e, u32 batch_entry,
		struct kelp_error *error)
{
	struct code *code = &e->code;
	const size_t used = code_layout(code);
	const size_t size = ALIGN_UP(used, (size_t)getpagesize());
	u8 *bytes;

	if (used > MAX_CODE_SIZE)
		return error_limit(error, "the program compiles to %zu bytes; the limit is %d",
				   used, MAX_CODE_SIZE);
	bytes = find_room(&image->tables, code->pool_address, size);
	if (!bytes)
		return -ENOMEM;
	e->target->pad_with_traps(bytes + code->text_size, code->pool_address - code->text_size);
	code_write(code, bytes);
	image->bytes = bytes;
	image->text_size = code->text_size;
	image->size = size;
	image->batch_offset = code_address(code, batch_entry);
	return 0;
}

#define EXECUTION_ADVICE                                                                    \
	". Under systemd that takes MemoryDenyWriteExecute=no, and under SELinux execmem. " \
	"The interpreter needs neither: --engine interp (KELP_INTERPRET)"

int jit_seal(struct jit_code *code, struct kelp_error *error)
{
	const size_t text = ALIGN_UP(code->text_size, (size_t)getpagesize());

	__builtin___clear_cache((char *)code->bytes, (char *)code->bytes + text);
	if (!code->tables.space && (mprotect(code->bytes, code->size, PROT_READ) ||
				    mprotect(code->bytes, text, PROT_READ | PROT_EXEC)))
		return error_set(error, KELP_ERROR_SYSTEM, -errno,
				 "cannot make code executable: %m%s",
				 errno == EPERM || errno == EACCES ? EXECUTION_ADVICE : "");
	code->run_scalar = (batch_fn *)(uintptr_t)code->bytes;
	code->run_batch = (batch_fn *)(uintptr_t)(code->bytes + code->batch_offset);
	return 0;
}

/* The maker has cleaned the caches. On ARM64 this also empties the caller's pipeline. */
void jit_adopt(const struct jit_code *code)
{
	__builtin___clear_cache((char *)code->bytes, (char *)code->bytes + 1);
}

size_t jit_bytes(const struct jit_code *code)
{
	return code->size + tables_bytes(&code->tables);
}

void jit_release(struct jit_code *code)
{
	tables_release(&code->tables);
	if (code->bytes && !code->tables.space)
		munmap(code->bytes, code->size);
	*code = (struct jit_code){ 0 };
}
