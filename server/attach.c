/* Nothing can be attached, since no packet or event of the machine's comes to kelp. */
#include "server/programs.h"

enum { TCX_INGRESS = 46, TCX_EGRESS, NETKIT_PRIMARY = 54, NETKIT_PEER }; /* of Linux 6.7 */

static int refuse(struct server *server, const struct served_program *program, const char *to)
{
	return server_say(server, -EOPNOTSUPP,
			  "program '%s' cannot be attached%s%s: under kelp exec it is not in the "
			  "kernel, and runs only in test runs",
			  program_title(program), *to ? " to " : "", to);
}

int server_attach(struct server *server, const struct caller *caller, int fd, const char *to)
{
	const struct served_program *program = asset_of(server, caller, fd, ASSET_PROGRAM);

	return program ? refuse(server, program, to) : SERVER_PASSES;
}

static bool is_for_interface(u32 type)
{
	return type == BPF_XDP || type == TCX_INGRESS || type == TCX_EGRESS ||
	       type == NETKIT_PRIMARY || type == NETKIT_PEER;
}

/* A target of -1 is a loader's probe, which expects to hear that it is none. */
long attach_refuse(struct bpf_call *call)
{
	const union bpf_attr *attr = &call->attr;
	const bool is_link = call->command == BPF_LINK_CREATE;
	const bool is_raw = call->command == BPF_RAW_TRACEPOINT_OPEN;
	const u32 target = is_link ? attr->link_create.target_fd : attr->target_fd;
	const u32 type = is_link ? attr->link_create.attach_type : attr->attach_type;
	const u32 fd = is_link ? attr->link_create.prog_fd : attr->attach_bpf_fd;
	const struct served_program *program =
		asset_of(call->server, call->caller,
			 (int)(is_raw ? attr->raw_tracepoint.prog_fd : fd), ASSET_PROGRAM);

	if (!program)
		return -errno;
	if (!is_raw && target == UINT32_MAX)
		return is_for_interface(type) ? -ENODEV : -EBADF;
	return refuse(call->server, program,
		      !is_raw && is_for_interface(type) ? "an interface" : "");
}

long attach_query(struct bpf_call *call)
{
	if (call->attr.query.target_fd == UINT32_MAX)
		return -EBADF;
	return ANSWER(call, query.attach_flags, 0) ?: ANSWER(call, query.prog_cnt, 0);
}
