/*
 * Names for compiled code, in files under the id of the process that runs it.
 *
 * perf reads its map by itself. gdb's JIT interface takes two exported globals,
 * which LLVM in the same host would claim too, so gdb gets a script that loads
 * a symbol file for each program. The host writes them all: a worker cannot.
 */
#include "api/name_code.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/inventory.h"
#include "base/characters.h"

#ifdef __aarch64__
#define ELF_MACHINE EM_AARCH64
#else
#define ELF_MACHINE EM_X86_64
#endif

#define SECTION_NAMES "\0.text\0.symtab\0.strtab"
#define PREFIX "kelp_jit_"
#define SECOND_TIER_SUFFIX "_tier2"

enum { NAME_SIZE = 128, PATH_SIZE = 64 };
enum section { SECTION_TEXT = 1, SECTION_SYMBOLS, SECTION_STRINGS, SECTION_COUNT };

struct symbol_file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[SECTION_COUNT];
	Elf64_Sym symbols[2];
	char section_names[sizeof(SECTION_NAMES)], name[NAME_SIZE];
};

static void describe_code(struct symbol_file *file, const struct holding *program)
{
	*file = (struct symbol_file){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_EXEC,
			    .e_machine = ELF_MACHINE,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct symbol_file, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = SECTION_COUNT,
			    .e_shstrndx = SECTION_STRINGS },
		.section_names = SECTION_NAMES,
	};
	file->sections[SECTION_TEXT] = (Elf64_Shdr){ .sh_name = 1,
						     .sh_type = SHT_NOBITS,
						     .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
						     .sh_addr = program->code,
						     .sh_size = program->code_size };
	file->sections[SECTION_SYMBOLS] =
		(Elf64_Shdr){ .sh_name = sizeof("\0.text"),
			      .sh_type = SHT_SYMTAB,
			      .sh_offset = offsetof(struct symbol_file, symbols),
			      .sh_size = sizeof(file->symbols),
			      .sh_link = SECTION_STRINGS,
			      .sh_info = 1,
			      .sh_entsize = sizeof(Elf64_Sym) };
	file->sections[SECTION_STRINGS] =
		(Elf64_Shdr){ .sh_name = sizeof("\0.text\0.symtab"),
			      .sh_type = SHT_STRTAB,
			      .sh_offset = offsetof(struct symbol_file, section_names),
			      .sh_size = sizeof(SECTION_NAMES) + NAME_SIZE };
	file->symbols[1] = (Elf64_Sym){ .st_name = sizeof(SECTION_NAMES),
					.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
					.st_shndx = SECTION_TEXT,
					.st_value = program->code,
					.st_size = program->code_size };
	snprintf(file->name, NAME_SIZE, PREFIX "%.*s", (int)(NAME_SIZE - sizeof(PREFIX)),
		 program->name);
	for (char *c = file->name; *c; c++)
		*c = ascii_is_letter(*c) || ascii_is_digit(*c) ? *c : '_';
}

static bool write_whole(int fd, struct span text)
{
	errno = ENOSPC; /* the cause of a short write */
	return write(fd, text.bytes, text.size) == (ssize_t)text.size;
}

/* Anyone may have put something at @path first, and gdb will run what is there. */
static int write_file(const char *path, bool appends, struct span text, struct kelp_error *error)
{
	const int fd = open(
		path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	struct stat file;
	int err = 0;

	if (fd < 0 || fstat(fd, &file))
		err = error_errno(error, "cannot open %s", path);
	else if (!S_ISREG(file.st_mode) || file.st_uid != geteuid() || file.st_nlink != 1)
		err = error_set(error, KELP_ERROR_SYSTEM, -EPERM,
				"%s is not a file of this user's own", path);
	else if ((!appends && ftruncate(fd, 0)) || !write_whole(fd, text))
		err = error_errno(error, "cannot write %s", path);
	if (fd >= 0)
		close(fd);
	return err;
}

static int name_program(pid_t pid, const struct holding *program, struct kelp_error *error)
{
	char symbols[PATH_SIZE], path[PATH_SIZE], line[2 * NAME_SIZE];
	struct symbol_file file;
	size_t length;
	int err;

	describe_code(&file, program);
	snprintf(symbols, sizeof(symbols), "/tmp/kelp-%d-%" PRIx64 ".sym", pid, program->code);
	snprintf(path, sizeof(path), "/tmp/kelp-%d.gdb", pid);
	length = snprintf(line, sizeof(line), "add-symbol-file %s\n", symbols);
	err = write_file(symbols, false, (struct span){ &file, sizeof(file) }, error) ?:
		      write_file(path, true, (struct span){ line, length }, error);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	length = snprintf(line, sizeof(line), "%" PRIx64 " %" PRIx64 " %s\n", program->code,
			  program->code_size, file.name);
	return err ?: write_file(path, true, (struct span){ line, length }, error);
}

static int name_later_code(pid_t pid, const char *program, u64 start, u64 size,
			   struct kelp_error *error)
{
	struct holding holding = { .code = start, .code_size = size };

	snprintf(holding.name, sizeof(holding.name), "%.*s" SECOND_TIER_SUFFIX, MAX_NAME, program);
	return name_program(pid, &holding, error);
}

void name_second_tier(const char *program, const struct jit_code *code)
{
	name_later_code(getpid(), program, (uintptr_t)code->bytes, code->text_size, NULL);
}

int name_code(struct kelp *kelp)
{
	const pid_t pid = kelp->is_sandboxed ? kelp->sandbox.process.pid : getpid();
	struct inventory inventory = { 0 };
	int err = inventory_fetch_programs(kelp, &inventory);

	if (!err && inventory.count > MAX_ENTRIES + 1)
		err = handle_distrust(kelp);
	for (size_t i = 0; !err && i < inventory.count; i++)
		if (inventory.at[i].code_size)
			err = name_program(pid, &inventory.at[i], &kelp->error);
	if (!err && inventory.count && inventory.at->range_size)
		err = name_later_code(pid, inventory.at->name, inventory.at->range,
				      inventory.at->range_size, &kelp->error);
	free(inventory.at);
	return err;
}
