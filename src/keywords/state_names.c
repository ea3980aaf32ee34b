#include "keywords/state_names.h"

#include <pthread.h>

#include "base/dictionary.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dictionary names;

void state_name_note(uint32_t id, const char *name)
{
	pthread_mutex_lock(&lock);
	void **known = dictionary_slot(&names, (struct span){ (const uint8_t *)&id, sizeof id });
	if (!*known || strcmp(*known, name) != 0)
		*known = pool_string(&names.keys, name);
	pthread_mutex_unlock(&lock);
}

const char *state_name(uint32_t id)
{
	pthread_mutex_lock(&lock);
	const char *name = dictionary_get(&names, (struct span){ (const uint8_t *)&id, sizeof id });
	pthread_mutex_unlock(&lock);
	return name;
}
