#include "tests/support/emulator.h"

#include "kelp.h"
#include "tests/support/test.h"

#define EMULATED_DIR SOURCE_DIR "/tests/support/emulated"

bool is_emulated(void)
{
	const char *emulator = getenv("KELP_TEST_EMULATOR");

	return emulator && *emulator;
}

void require_real_kernel(const char *what)
{
	if (is_emulated()) {
		print_message("skipped: the emulator lacks %s\n", what);
		skip();
	}
}

const char *command_dir(void)
{
	return is_emulated() ? EMULATED_DIR : BUILD_DIR;
}

const char *command_path(void)
{
	return is_emulated() ? EMULATED_DIR "/kelp" : BUILD_DIR "/kelp";
}

/* The linker routes a test's calls of @name here. */
#define WRAP(result, name, parameters, arguments)                     \
	__typeof__(name) __real_##name, __wrap_##name;                \
	result __wrap_##name parameters                               \
	{                                                             \
		struct kelp_options in_process = { 0 };               \
                                                                      \
		if (is_emulated()) {                                  \
			in_process = options ? *options : in_process; \
			in_process.flags |= KELP_IN_PROCESS;          \
			options = &in_process;                        \
		}                                                     \
		return __real_##name arguments;                       \
	}

WRAP(struct kelp *, kelp_open,
     (const struct kelp_source *source, const struct kelp_options *options,
      struct kelp_error *error),
     (source, options, error))
WRAP(struct kelp *, kelp_open_expr,
     (const char *expr, int dlt, const struct kelp_options *options, struct kelp_error *error),
     (expr, dlt, options, error))
WRAP(struct kelp *, kelp_open_file,
     (const char *path, const struct kelp_options *options, struct kelp_error *error),
     (path, options, error))
WRAP(struct kelp *, kelp_open_classic,
     (const struct bpf_program *program, const struct kelp_options *options,
      struct kelp_error *error),
     (program, options, error))
WRAP(int, kelp_report,
     (const struct kelp_source *source, const struct kelp_options *options, enum kelp_report report,
      struct kelp_buffer *output, struct kelp_error *error),
     (source, options, report, output, error))
