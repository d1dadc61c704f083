/* A plugin for qemu-user that counts the instructions that a program of one thread executes. */
#include "bench/tools/counter_plugin.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/types.h"

/* Debian has no header for the interface. This much is its version 1, of qemu 7 and 8. */
struct qemu_plugin_tb;
void qemu_plugin_register_vcpu_tb_trans_cb(u64 id, void (*)(u64, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, void (*)(unsigned, void *),
					  int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(u64 id, void (*)(u64, unsigned, s64, u64, u64, u64, u64,
							   u64, u64, u64, u64));
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
int qemu_plugin_install(u64 id, const void *info, int argc, char **argv);

const int qemu_plugin_version = 1;

static u64 executed;

static void on_block(UNUSED unsigned cpu, void *instructions)
{
	executed += (uintptr_t)instructions;
}

static void on_translation(UNUSED u64 id, struct qemu_plugin_tb *block)
{
	qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0,
					     (void *)qemu_plugin_tb_n_insns(block));
}

static void on_syscall(UNUSED u64 id, UNUSED unsigned cpu, s64 number, u64 fd, UNUSED u64 arg2,
		       UNUSED u64 arg3, UNUSED u64 arg4, UNUSED u64 arg5, UNUSED u64 arg6,
		       UNUSED u64 arg7, UNUSED u64 arg8)
{
	if (number == SYS_WRITE_COUNT && write((int)fd, &executed, sizeof(executed)) < 0)
		abort();
}

int qemu_plugin_install(u64 id, UNUSED const void *info, UNUSED int argc, UNUSED char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
	return 0;
}
