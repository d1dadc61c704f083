#include "sandbox/host/image_file.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "sandbox/host/memory_file.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* of this, and of every count */
static struct image_file *latest;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

/* A child may close descriptors wholesale, and the number would then name some other file. */
static void forget_in_child(void)
{
	latest = NULL;
	unlock();
}

static void prepare_for_forks(void)
{
	pthread_atfork(lock, unlock, forget_in_child);
}

static struct image_file *create(const char *name, struct span image, struct kelp_error *error)
{
	struct image_file *file = malloc(sizeof(*file));

	if (!file) {
		error_no_memory(error);
		return NULL;
	}
	*file = (struct image_file){ memory_file_of_program(name, image, error), 0, image.bytes };
	if (file->fd >= 0)
		return file;
	free(file);
	return NULL;
}

struct image_file *image_file_hold(const char *name, struct span image, struct kelp_error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct image_file *file;

	pthread_once(&once, prepare_for_forks);
	lock();
	if (!latest || latest->bytes != image.bytes)
		latest = create(name, image, error);
	file = latest;
	if (file)
		file->holders++;
	unlock();
	return file;
}

void image_file_release(struct image_file *file)
{
	bool is_last;

	if (!file)
		return;
	lock();
	is_last = !--file->holders;
	if (is_last && latest == file)
		latest = NULL;
	unlock();
	if (is_last) {
		close(file->fd);
		free(file);
	}
}
