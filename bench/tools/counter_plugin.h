/* How a program under qemu-user reads the count that counter_plugin.c keeps. */
#pragma once

/* No kernel has this system call. The plugin writes the count, a u64, to the descriptor given. */
enum { SYS_WRITE_COUNT = 0x6b656c };
