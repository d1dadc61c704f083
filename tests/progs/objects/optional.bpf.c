/* Programs that name what kelp lacks, with and without a guard. */
#include "kelp_prog.h"

extern int newer_function(void) __attribute__((weak, section(".ksyms")));
extern int jiffies __attribute__((weak, section(".ksyms")));
static long (*const get_current_pid_tgid)(void) = (void *)14;

const volatile int is_traced, is_counted = 1;

SEC("xdp") int guarded(struct xdp_md *ctx __attribute__((unused)))
{
	if (is_traced)
		return get_current_pid_tgid();
	return newer_function ? newer_function() : 7;
}

SEC("xdp") int turned_on(struct xdp_md *ctx __attribute__((unused)))
{
	return is_counted ? get_current_pid_tgid() : 7;
}

SEC("xdp") int unguarded(struct xdp_md *ctx __attribute__((unused)))
{
	return newer_function();
}

SEC("xdp") int reads_weak(struct xdp_md *ctx __attribute__((unused)))
{
	return jiffies;
}

/* NOLINTNEXTLINE(readability-redundant-declaration): this one makes it weak */
extern kelp_double kelp_itof(__s64 number) __attribute__((weak));

SEC("xdp") int present(struct xdp_md *ctx __attribute__((unused)))
{
	return kelp_itof ? 7 : newer_function();
}
