#include "api/compile_thread.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/name_code.h"
#include "sandbox/host/placement.h"

static void *work(void *argument)
{
	struct compile_thread *self = argument;
	const struct engine *engine = self->engine;
	struct product *product = self->product;

	order_compile(self->order, engine, &engine->tiers.host_maps,
		      (struct jit_options){ .is_cancelled = &self->is_cancelled }, product);
	product->err = product->err ?: jit_seal(&product->code, NULL);
	if (product->err)
		jit_release(&product->code);
	else if (engine->options.flags & KELP_NAME_CODE)
		name_second_tier(engine->program->name, &product->code);
	self->is_done = true;
	return NULL;
}

/* The host's signals are for its own threads. */
static int create_thread(struct compile_thread *self)
{
	pthread_attr_t attributes;
	sigset_t all, old;
	int err = pthread_attr_init(&attributes);

	if (err)
		return -err;
	place_background_thread(&attributes);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&self->thread, &attributes, work, self);
	/* The processors that it asks for may have been taken from this process. */
	if (err)
		err = pthread_create(&self->thread, NULL, work, self);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	return -err;
}

static int start(struct recompiler *recompiler, const struct engine *engine,
		 const struct code_order *order)
{
	struct compile_thread *self = (struct compile_thread *)recompiler;
	int err;

	self->product = self->product ?: malloc(sizeof(*self->product));
	if (!self->product)
		return -ENOMEM;
	self->engine = engine;
	self->order = order;
	self->is_cancelled = self->is_done = false;
	err = create_thread(self);
	self->process = err ? 0 : getpid();
	return err;
}

/* A forked child has no thread. What that had made so far is lost to it. */
static struct product *collect(struct recompiler *recompiler, bool waits)
{
	struct compile_thread *self = (struct compile_thread *)recompiler;

	if (self->process == getpid()) {
		if (!waits && !self->is_done)
			return NULL;
		pthread_join(self->thread, NULL);
	} else if (!self->is_done) {
		*self->product = (struct product){ .err = -ECANCELED };
	}
	self->process = 0;
	return self->product;
}

static void interrupt(struct recompiler *recompiler)
{
	((struct compile_thread *)recompiler)->is_cancelled = true;
	collect(recompiler, true);
}

struct recompiler *compile_thread_init(struct compile_thread *thread)
{
	thread->recompiler =
		(struct recompiler){ .start = start, .collect = collect, .interrupt = interrupt };
	return &thread->recompiler;
}

void compile_thread_release(struct compile_thread *thread)
{
	free(thread->product);
}
