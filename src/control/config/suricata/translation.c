#include "control/config/suricata/translation.h"

#include <stdarg.h>
#include <stdlib.h>

static bool name_key(struct translation *translation, const struct key *key)
{
	char *path = key_path(key);
	error_prefix(translation->error, "%s: %s: ", key->origin, path);
	free(path);
	return false;
}

bool translation_set(struct translation *translation, struct key *key, const char *setting, const char *value)
{
	key->has_effect = key->is_from_flag || !config_is_given(translation->config, setting);
	return !key->has_effect || config_imply(translation->config, setting, value, translation->error) ||
	       name_key(translation, key);
}

bool translation_copy(struct translation *translation, struct key *parent, const char *path,
		      const char *setting)
{
	struct key *key = key_find(parent, path);
	return !key || !key->value || translation_set(translation, key, setting, key->value);
}

bool translation_refuse(struct translation *translation, const struct key *key, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(translation->error->text, sizeof translation->error->text, format, arguments);
	va_end(arguments);
	return name_key(translation, key);
}
