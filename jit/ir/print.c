/* The IR as text, for "kelp disasm --ir" and for tests. */
#include <inttypes.h>

#include "jit/ir/ir.h"

/* Values are numbered as they appear, so the text does not depend on what was folded away. */
struct printer {
	FILE *out;
	u32 *numbers;
};

static void print_constant(FILE *out, const struct node *node)
{
	u32 lane;

	if (node->type != TYPE_VECTOR && node->imm > -4096 && node->imm < 4096) {
		fprintf(out, "%" PRId64, node->imm);
	} else if (node->type != TYPE_VECTOR) {
		fprintf(out, "0x%" PRIx64, (u64)node->imm);
	} else if (is_splat(node, &lane)) {
		fprintf(out, "{0x%x}", lane);
	} else {
		for (int i = 0; i < HALF_BYTES; i++)
			fprintf(out, "%s%02x", i % 4 ? "" : i ? " " : "{", node->pattern[i]);
		fputc('}', out);
	}
}

static void print_value(const struct printer *printer, const struct node *node)
{
	if (is_const(node))
		print_constant(printer->out, node);
	else if (node->op == OP_FRAME)
		fprintf(printer->out, "frame%+" PRId64, node->imm);
	else
		fprintf(printer->out, "v%u", printer->numbers[node->id]);
}

static void print_name(FILE *out, const struct node *node)
{
	fputs(ir_ops[node->op].name, out);
	if (node->type == TYPE_I32)
		fputs("32", out);
	else if (node->type == TYPE_VECTOR)
		fputs(".v", out);
	if (node_is(node, IR_COMPARES))
		fprintf(out, ".%s", ir_conds[node->cond].name);
	if (node->bytes && node->op != OP_JUMP)
		fprintf(out, ".%u", node->bytes * 8U);
}

static void print_address(const struct printer *printer, const struct node *node)
{
	fputs(" [", printer->out);
	print_value(printer, node->args[0]);
	if (!is_zero(node->args[1])) {
		fputs(" + ", printer->out);
		print_value(printer, node->args[1]);
		fprintf(printer->out, " << %u", node->scale);
	}
	fprintf(printer->out, " %c %" PRId64 "]", node->imm < 0 ? '-' : '+',
		node->imm < 0 ? -node->imm : node->imm);
}

static void print_node(const struct printer *printer, const struct node *node)
{
	FILE *out = printer->out;

	fputc('\t', out);
	if (node->type != TYPE_VOID)
		fprintf(out, "v%u = ", printer->numbers[node->id]);
	print_name(out, node);
	if (node_is(node, IR_ADDRESS))
		print_address(printer, node);
	else if (node->op == OP_INPUT || node->op == OP_PARAM || node->op == OP_TAKE_LANE ||
		 node->op == OP_CALL_FRAME || node->op == OP_KEEP || node->op == OP_LEAVE)
		fprintf(out, " %" PRId64, node->imm);
	else if (node->op == OP_LOOKUP && finder_of(node)->map)
		fprintf(out, " map %u", finder_of(node)->map->index);
	else if (node->op == OP_CALL)
		fprintf(out, " @0x%" PRIx64, (u64)node->imm);
	for (u32 i = node_is(node, IR_ADDRESS) ? 2 : 0; i < node->arg_count; i++) {
		fputs(i ? ", " : " ", out);
		if (node->op == OP_PHI)
			fprintf(out, "b%u: ", node->block->preds.at[i].block->index);
		print_value(printer, node->args[i]);
	}
	for (u32 i = 0; node_is(node, IR_ENDS) && i < node->block->succ_count; i++)
		fprintf(out, "%s b%u", i ? " else" : " to", node->block->succs[i].block->index);
	fputc('\n', out);
}

void ir_print(const struct ir *ir, const char *title, FILE *out)
{
	const struct printer printer = { out, arena_new(ir->arena, u32, ir->node_count) };
	u32 count = 0;

	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->type != TYPE_VOID)
				printer.numbers[node->id] = count++;
	fprintf(out, "%s:\n", title);
	for_each_block(block, ir) {
		fprintf(out, "b%u:%s%s\n", block->index, is_loop_header(block) ? " loop" : "",
			block->cold ? " cold" : "");
		for_each_node(node, block)
			print_node(&printer, node);
	}
}
