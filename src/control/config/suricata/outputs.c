#include "control/config/suricata/outputs.h"

#include <limits.h>

#include "base/syntax.h"

static bool translate_type(struct translation *translation, struct key *item)
{
	struct key *type = item->value ? item : key_child(item, 0);
	const char *name = item->value ? item->value : type ? type->name : "";
	if (!type || !key_is_yes(key_find(type, "enabled"), true))
		return true;
	char setting[PATH_MAX];
	snprintf(setting, sizeof setting, "output.%s", name);
	if (syntax_is(name, "flow http dns tls"))
		return translation_set(translation, type, setting, "yes");
	if (syntax_is(name, "stats") && key_take_flag(translation->root, "stats.enabled", true))
		return translation_set(translation, type, "output.stats-interval", "8") &&
		       translation_copy(translation, translation->root, "stats.interval",
					"output.stats-interval");
	if (!syntax_is(name, "alert"))
		return true;
	type->has_effect = true;
	return translation_copy(translation, type, "payload", "output.payload") &&
	       translation_copy(translation, type, "packet", "output.packet");
}

static bool translate_eve(struct translation *translation, struct key *eve)
{
	struct key *types = key_find(eve, "types");
	for (size_t i = 0; key_child(types, i); i++)
		if (!translate_type(translation, key_child(types, i)))
			return false;
	return translation_copy(translation, eve, "filename", "output.eve-to") &&
	       translation_copy(translation, eve, "community-id", "output.community-id") &&
	       translation_copy(translation, eve, "community-id-seed", "output.community-id-seed");
}

bool outputs_translate(struct translation *translation, struct key *outputs)
{
	for (size_t i = 0; i < outputs->child_count; i++) {
		struct key *eve = key_find(outputs->children[i], "eve-log");
		if (key_take_flag(eve, "enabled", false) && !translate_eve(translation, eve))
			return false;
		if (!translation_copy(translation, outputs->children[i], "fast.enabled", "output.fast"))
			return false;
	}
	return true;
}
