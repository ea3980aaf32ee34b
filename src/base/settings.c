#include "base/settings.h"

#include <stddef.h>

const struct settings settings_default = {
#define NUMBER(member, key, preset, least, most, help) .member = (preset),
#define SIZE NUMBER
#define FLAG(member, key, preset, help) .member = (preset),
#define CHOICE(member, key, choices, help) .member = 0,
#define TEXT FLAG
#include "base/all_settings.def"
};
