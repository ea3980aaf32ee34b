#include "base/settings.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>

const struct settings settings_default = {
#define NUMBER(member, key, preset, least, most, help) .member = (preset),
#define SIZE NUMBER
#define FLAG(member, key, preset, help) .member = (preset),
#define CHOICE(member, key, choices, help) .member = 0,
#define TEXT FLAG
#include "base/all_settings.def"
};

void settings_log_path(const struct settings *settings, const char *name, const char *suffix, char *path)
{
	const bool is_absolute = *name == '/';
	snprintf(path, PATH_MAX, "%s%s%s%s", is_absolute ? "" : settings->log_folder, is_absolute ? "" : "/",
		 name, suffix);
}
