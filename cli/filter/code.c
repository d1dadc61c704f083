#include "cli/filter/code.h"

#include <stdlib.h>

#include "cli/capture/interfaces.h"
#include "cli/expression.h"
#include "cli/report.h"

int code_print(const struct args *args, const char *expression, const struct capture_link *link,
	       u32 snap_length)
{
	struct kelp_source source = expression_source(args, expression);
	struct kelp_options options = args->kelp;
	struct bpf_program program;
	struct kelp_buffer code;
	struct kelp_error error;

	source.dlt = link->dlt;
	options.flags |= KELP_EXPR_FILES | (link->swapped ? KELP_EXPR_SWAPPED : 0);
	if (kelp_report(&source, &options, KELP_REPORT_CLASSIC, &code, &error))
		return report_error(&error);
	program = (struct bpf_program){ code.size / sizeof(struct bpf_insn), (void *)code.data };
	for (u32 i = 0; snap_length && i < program.bf_len; i++)
		if (program.bf_insns[i].code == (BPF_RET | BPF_K) && program.bf_insns[i].k)
			program.bf_insns[i].k = snap_length;
	bpf_dump(&program, args->times[OPT_CODE]);
	free(code.data);
	return STATUS_DONE;
}

int code_print_without_link(const struct args *args, const char *expression, u32 snap_length)
{
	const char *name = args->option[OPT_LINK_TYPE];
	struct capture_link link = { .dlt = DLT_EN10MB };

	if (name && interfaces_parse_link_type(name, &link.dlt))
		return STATUS_BAD_INPUT;
	return code_print(args, expression, &link, snap_length);
}
