/* The compiler of an engine in this process: a thread for each order, which ends with it. */
#pragma once

#include <pthread.h>

#include "engine/engine.h"

struct compile_thread {
	struct recompiler recompiler;
	const struct engine *engine;
	const struct code_order *order;
	struct product *product;
	pthread_t thread;
	pid_t process; /* that has the thread; 0 once it has been joined */
	_Atomic bool is_cancelled, is_done;
};

/* This starts nothing. The engine is to be released first. */
struct recompiler *compile_thread_init(struct compile_thread *thread);
void compile_thread_release(struct compile_thread *thread);
