/* Opens and reports. Both load a source into a new engine, and differ in the last request. */
#include <stdlib.h>

#include "api/classic.h"
#include "api/name_code.h"
#include "api/source.h"
#include "api/spare.h"
#include "base/clock.h"
#include "bytecode/abi/context.h"

enum {
	KNOWN_FLAGS = (2 * KELP_COVER - 1) | KELP_LINUX,
	KNOWN_INFO_FLAGS = 2 * KELP_INFO_SPENDS_FUEL - 1,
	DEFAULT_TIMEOUT_MS = 5000,
};

static const struct kelp_options defaults;

struct opening {
	struct kelp *kelp;
	const struct kelp_options *options;
	bool is_report, has_spare, is_classic;
	struct window window; /* of an expression */
};

static int check_arguments(const struct kelp_source *source, const struct kelp_options *options,
			   struct kelp_error *error)
{
	if (options->flags & ~KNOWN_FLAGS || options->type > KELP_TYPE_CLASSIC ||
	    options->target > KELP_TARGET_ARM64)
		return error_input(error,
				   "an option is one that kelp " KELP_VERSION " does not know");
	if (!bytes_are_zero(options->reserved, sizeof(options->reserved)) ||
	    !bytes_are_zero(source->reserved, sizeof(source->reserved)))
		return error_input(error, "a reserved member of the options or the source is not "
					  "zero, and kelp " KELP_VERSION " does not know it");
	if (options->flags & KELP_EXACT_LEN && options->exact_len > KELP_MAX_PACKET)
		return error_limit(error, "a packet may have up to %u bytes", KELP_MAX_PACKET);
	if (!options->btf != !options->btf_size)
		return error_input(error, "the options btf and btf_size go together");
	if (options->btf_size > KELP_MAX_SOURCE)
		return error_limit(error, "a kernel's BTF may have up to %u MiB",
				   KELP_MAX_SOURCE >> 20);
	if (options->heap_limit > KELP_MAX_HEAP)
		return error_limit(error, "a heap may have up to %u bytes", KELP_MAX_HEAP);
	if (options->cpus > KELP_MAX_CPUS)
		return error_limit(error, "a program may be opened for up to %u CPUs",
				   KELP_MAX_CPUS);
	if (options->flow_limit > KELP_MAX_FLOWS)
		return error_limit(error, "a handle may keep up to %u flows", KELP_MAX_FLOWS);
	for (u32 i = 0; i < options->setting_count; i++)
		if (!options->settings || !options->settings[i].name)
			return error_input(error, "setting %u has no name", i);
	return 0;
}

static int send_setting(struct kelp *kelp, const struct kelp_setting *setting)
{
	const struct request request = {
		.args = { .op = setting->value ? REQUEST_PRESET : REQUEST_RESIZE,
			  .count = setting->size },
		.name = span_of_name(setting->name),
		.data = { setting->value, setting->value ? setting->size : 0 },
	};

	return handle_ask(kelp, &request);
}

static int send_helpers(struct kelp *kelp, const struct kelp_options *options)
{
	int err = helper_table_create(options, &kelp->helpers, &kelp->error);

	if (!kelp->helpers)
		return err;
	kelp->engine.host = helper_table_line(kelp->helpers);
	for (u32 i = 0; !err && i < options->helper_count; i++) {
		const struct kelp_helper *helper = &options->helpers[i];
		const struct request request = { .args.op = REQUEST_HELPER,
						 .name = span_of_name(helper->name),
						 .data = { helper->args, sizeof(helper->args) } };

		err = handle_ask(kelp, &request);
	}
	return err;
}

/* An expression has no state. */
static bool may_want_feedback(const struct opening *opening)
{
	const struct kelp_options *options = opening->options;

	return !opening->is_report && !opening->is_classic &&
	       options_allow_tiers(options->flags, options->memory_limit_mb);
}

static int enter_sandbox(struct opening *opening, struct span image)
{
	const struct kelp_options *options = opening->options;
	struct kelp *kelp = opening->kelp;
	int err;

	kelp->is_sandboxed = true;
	opening->has_spare = spare_lend(options->spare, kelp);
	err = opening->has_spare ? 0 :
				   sandbox_start(&kelp->sandbox, image, may_want_feedback(opening),
						 &kelp->error);
	kelp->sandbox.timeout_ns = (s64)(options->timeout_ms ?: DEFAULT_TIMEOUT_MS) * NS_PER_MS;
	return err;
}

static int send_source(const struct opening *opening, const struct source *source)
{
	const struct kelp_options *options = opening->options;
	const struct request request = {
		.args = { .op = REQUEST_LOAD, .mode = source->format },
		.name = span_of_name(source->name),
		.data = source->bytes,
		.keys = { options->btf, options->btf_size },
	};
	struct kelp *kelp = opening->kelp;
	int err = handle_ask(kelp, &request);

	for (u32 i = 0; !err && i < options->setting_count; i++)
		err = send_setting(kelp, &options->settings[i]);
	return err ?: send_helpers(kelp, options);
}

static int load_prepared(struct opening *opening, const struct source *source, struct span image)
{
	int err = 0;

	opening->is_classic = format_is_filter(source->format);
	opening->window = source->window;
	if (!(opening->options->flags & KELP_IN_PROCESS))
		err = enter_sandbox(opening, image);
	return err ?: send_source(opening, source);
}

/* Its worker may be lost, but the file that holds its maps is the parent's. */
static int check_sponsor(const struct kelp *sponsor, struct kelp_error *error)
{
	return sponsor && sponsor->is_sandboxed ? sandbox_check_parent(&sponsor->sandbox, error) :
						  0;
}

static int share(const struct opening *opening, const struct source *source, struct span image)
{
	const struct kelp *host = opening->options->share_with;
	struct kelp *kelp = opening->kelp;

	return check_sponsor(host, &kelp->error) ?:
		       sharing_open(&kelp->sharing, host ? &host->sharing : NULL, source,
				    opening->options, image, &kelp->error);
}

/* Leaves a handle in @opening unless memory ran out at once. */
static int load(struct opening *opening, const struct kelp_source *given, struct span image)
{
	struct source source = { 0 };
	struct kelp *kelp = opening->kelp = calloc(1, sizeof(*kelp));
	int err;

	if (!kelp)
		return -ENOMEM;
	err = check_arguments(given, opening->options, &kelp->error) ?:
		      source_prepare(&source, given, opening->options, &kelp->error);
	err = err ?: load_prepared(opening, &source, image);
	if (!err && !opening->is_report)
		err = share(opening, &source, image);
	free(source.owned);
	return err;
}

/* A report shows the code of the first CPU, and joins nothing. */
static struct membership membership_of(const struct opening *opening)
{
	const struct kelp_options *options = opening->options;

	if (opening->kelp->sharing.family)
		return sharing_membership(&opening->kelp->sharing);
	if (options->share_with && options->share_with->sharing.family)
		return (struct membership){ .cpus = options->share_with->info.cpus };
	return (struct membership){ .cpus = options->cpus > 1 ?
						    options->cpus :
						    !!(options->flags & KELP_SHARE_MAPS) };
}

static u64 memory_limit(const struct kelp_options *options)
{
	return (u64)options->memory_limit_mb << 20;
}

static int build(const struct opening *opening, enum request_op op, u32 mode, size_t reply_limit)
{
	const struct kelp_options *options = opening->options;
	const struct build_options build = {
		.flags = options->flags,
		.type = options->type,
		.exact_len = options->exact_len,
		.target = options->target,
		.fuel = options->fuel,
		.seed = options->seed,
		.heap_limit = options->heap_limit,
		.memory_limit = memory_limit(options),
		.flow_limit = options->flow_limit,
		.flow_timeout_ms = options->flow_timeout_ms,
		.membership = membership_of(opening),
	};
	const struct request request = {
		.args = { .op = op, .mode = mode },
		.name = span_of_name(options->program),
		.data = { &build, sizeof(build) },
		.reply_limit = reply_limit,
	};

	return handle_ask(opening->kelp, &request);
}

/* The worker's word decides what it gets of packets, but only within what the host asked for. */
static bool info_is_possible(const struct opening *opening, const struct engine_info *info)
{
	const u32 type = opening->is_classic ? KELP_TYPE_CLASSIC : opening->options->type;

	if (info->type == KELP_TYPE_AUTO || info->type > KELP_TYPE_CLASSIC ||
	    (type && info->type != type) || info->flags & ~KNOWN_INFO_FLAGS)
		return false;
	if (info->flags & KELP_INFO_WRITES_PACKETS)
		return program_type(info->type)->writes_packet;
	return !(info->flags & KELP_INFO_RESIZES_PACKETS);
}

static void prepare_crossing(const struct opening *opening)
{
	const struct kelp_options *options = opening->options;
	const struct kelp_info *info = &opening->kelp->info;
	struct sandbox *sandbox = &opening->kelp->sandbox;

	sandbox->crossing = (struct crossing){
		.reach = info->packet_reach,
		.drop_verdict = info->drop_verdict,
		.has_contexts = info->type != KELP_TYPE_CLASSIC,
		.writes = info->flags & KELP_INFO_WRITES_PACKETS,
		.resizes = info->flags & KELP_INFO_RESIZES_PACKETS,
		.has_host_contexts = opening->kelp->has_contexts,
		.has_rooms = info->flags & KELP_INFO_RESIZES_PACKETS || opening->kelp->has_contexts,
		.fuel = info->flags & KELP_INFO_SPENDS_FUEL ? options->fuel ?: DEFAULT_FUEL : 0,
	};
	/* A slice copies all that is in reach. */
	if (!(options->flags & KELP_SLICES))
		sieve_make(&sandbox->sieve, opening->window, SIEVE_SIFTS);
	sandbox->end.channel->window = opening->window;
	sandbox->end.channel->never_spins = options->flags & KELP_NO_SPIN;
	sandbox->process.follows = options->flags & KELP_ONE_CORE;
	sandbox->helpers = opening->kelp->helpers;
}

static int start(const struct opening *opening)
{
	struct kelp *kelp = opening->kelp;
	const struct circle *circle = circle_of(&kelp->sharing);
	struct engine_info info;
	int err;

	kelp->engine.recompiler = compile_thread_init(&kelp->compile_thread);
	kelp->engine.commons = circle ? circle->commons : NULL;
	err = build(opening, REQUEST_START, 0, sizeof(info));
	if (err)
		return err;
	if (kelp->is_sandboxed)
		sandbox_end_loading(&kelp->sandbox);
	if (kelp->reply.size != sizeof(info) ||
	    !info_is_possible(opening, memcpy(&info, kelp->reply.bytes, sizeof(info))))
		return handle_distrust(kelp);
	kelp->info = (struct kelp_info){
		.type = info.type,
		.flags = info.flags,
		.packet_reach =
			info.flags & KELP_INFO_RESIZES_PACKETS ? UINT32_MAX : info.packet_reach,
		.drop_verdict = program_type(info.type)->drop_verdict,
		.cpu = kelp->sharing.cpu,
		.cpus = circle ? circle->cpus : 1,
	};
	kelp->has_contexts = opening->options->flags & KELP_CONTEXTS;
	if (kelp->has_contexts && !program_type(info.type)->context_name)
		return error_input(&kelp->error, "a %s program has no context to set or read",
				   program_type(info.type)->name);
	if (kelp->is_sandboxed)
		prepare_crossing(opening);
	kelp->pause = kelp->is_sandboxed ? &kelp->sandbox.end.channel->pause :
					   kelp->engine.instance->pause;
	if (opening->options->flags & KELP_SLICES)
		kelp->slicing.meter = kelp->is_sandboxed ? &kelp->sandbox.end.channel->meter :
							   kelp->engine.instance->meter;
	kelp->events.room = budget_event_room(memory_limit(opening->options));
	kelp->pauses_for_events = opening->options->flags & KELP_PAUSE_FOR_EVENTS;
	if (circle && kelp->is_sandboxed) {
		err = sandbox_join(&kelp->sandbox, circle->fd, &kelp->reply);
		kelp->has_joined = true;
	}
	return !err && opening->options->flags & KELP_NAME_CODE ? name_code(kelp) : err;
}

static int finish(struct kelp *kelp, int err, struct kelp_error *error)
{
	if (!kelp)
		return error_no_memory(error);
	if (err && error)
		*error = kelp->error;
	kelp_close(kelp);
	return err;
}

/* Starts a handle, unless loading it has given @err. */
static struct kelp *finish_open(const struct opening *opening, int err, struct kelp_error *error)
{
	err = err ?: start(opening);
	if (!err)
		return opening->kelp;
	finish(opening->kelp, err, error);
	return NULL;
}

struct kelp *handle_open(const struct kelp_source *source, const struct kelp_options *options,
			 struct span image, struct kelp_error *error)
{
	struct opening opening = { .options = options ?: &defaults };

	return finish_open(&opening, load(&opening, source, image), error);
}

static int load_clone(struct opening *opening, const struct kelp *original)
{
	const struct family *family = original->sharing.family;
	struct kelp *kelp = opening->kelp = calloc(1, sizeof(*kelp));
	int err;

	if (!kelp)
		return -ENOMEM;
	err = check_sponsor(original, &kelp->error) ?:
		      sharing_clone(&kelp->sharing, &original->sharing, &kelp->error);
	if (err)
		return err;
	opening->options = &family->options;
	return load_prepared(opening, &family->source, family->image);
}

struct kelp *kelp_clone(struct kelp *kelp, struct kelp_error *error)
{
	struct opening opening = { 0 };

	return finish_open(&opening, load_clone(&opening, kelp), error);
}

struct kelp *kelp_open(const struct kelp_source *source, const struct kelp_options *options,
		       struct kelp_error *error)
{
	return handle_open(source, options, worker_image(), error);
}

/* As for libpcap, no expression is the empty one, which matches everything. */
struct kelp *kelp_open_expr(const char *expr, int dlt, const struct kelp_options *options,
			    struct kelp_error *error)
{
	const struct kelp_source source = { .name = "expression",
					    .bytes = expr ?: "",
					    .size = expr ? strlen(expr) : 0,
					    .format = KELP_FORMAT_EXPRESSION,
					    .dlt = dlt };

	return kelp_open(&source, options, error);
}

struct kelp *kelp_open_file(const char *path, const struct kelp_options *options,
			    struct kelp_error *error)
{
	return kelp_open(&(struct kelp_source){ .name = path }, options, error);
}

struct kelp *kelp_open_classic(const struct bpf_program *program,
			       const struct kelp_options *options, struct kelp_error *error)
{
	const struct span code = classic_code(program);
	const struct kelp_source source = { .bytes = code.bytes,
					    .size = code.size,
					    .format = KELP_FORMAT_CLASSIC };

	return kelp_open(&source, options, error);
}

static int report_in_host(const struct kelp_source *given, const struct kelp_options *options,
			  enum kelp_report report, struct kelp_buffer *output,
			  struct kelp_error *error)
{
	*output = (struct kelp_buffer){ 0 };
	if (!given || given->format != KELP_FORMAT_EXPRESSION)
		return error_input(error, "only an expression can be reported as %s",
				   report == KELP_REPORT_CLASSIC ? "classic BPF" : "compiled");
	return check_arguments(given, options, error) ?:
		       source_translate(given, options, report, output, error);
}

int kelp_report(const struct kelp_source *source, const struct kelp_options *options,
		enum kelp_report report, struct kelp_buffer *output, struct kelp_error *error)
{
	struct opening opening = { .options = options ?: &defaults, .is_report = true };
	int err;

	if (report == KELP_REPORT_SOCKET_FILTER)
		return source_socket_filter(source, output, error);
	if (report == KELP_REPORT_CLASSIC || report == KELP_REPORT_COMPILED)
		return report_in_host(source, opening.options, report, output, error);
	err = load(&opening, source, worker_image());
	*output = (struct kelp_buffer){ 0 };
	if (!err) {
		err = build(&opening, REQUEST_REPORT, report, MAX_REPLY_BYTES);
		/* Text that was cut short by the machine is not worth having. */
		if (!err || opening.kelp->error.kind != KELP_ERROR_SYSTEM)
			err = handle_take_reply(opening.kelp, output) ?: err;
	}
	if (opening.has_spare)
		spare_reclaim(options->spare, opening.kelp);
	return finish(opening.kelp, err, error);
}
