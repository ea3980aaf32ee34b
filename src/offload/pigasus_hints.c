/*
 * The card's rule ids. They never choose which rules run, since the card's tables need not fit any list and
 * weir's own filter misses nothing. They tell which way a frame was going.
 */
#include <stdlib.h>

#include "offload/pigasus.h"

enum { DECIMAL = 10 };

static uint8_t directions_of(const struct rule_list *rules, unsigned long sid)
{
	for (size_t i = 0; i < rules->count; i++)
		if (rules->rules[i].sid == sid)
			return rules->rules[i].directions;
	return 0;
}

static bool take_line(const char *line, const struct rule_list *rules, uint8_t *directions)
{
	char *end;
	if (!strncmp(line, "\xef\xbb\xbf", strlen("\xef\xbb\xbf")))
		line += strlen("\xef\xbb\xbf");
	*directions = directions_of(rules, strtoul(line, &end, DECIMAL));
	const char *rest = end + strspn(end, " \t\r\n");
	return !*rest || (end != line && *rest == ':');
}

bool pigasus_hints_load(struct pigasus_hints *hints, const char *path, const struct rule_list *rules,
			struct error *error)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return error_set(error, "cannot read %s: %m", path);
	char *line = NULL;
	size_t room;
	bool good = true;
	for (unsigned id = 1; good && id <= MAX_PIGASUS_RULE_ID && getline(&line, &room, file) >= 0; id++)
		good = take_line(line, rules, &hints->directions[id]) ||
		       error_set(error, "%s:%u: expected a sid, then perhaps a colon and text", path, id);
	if (good && ferror(file))
		good = error_set(error, "cannot read %s: %m", path);
	free(line);
	fclose(file);
	return good;
}

bool pigasus_is_from_server(const struct pigasus_hints *hints, const struct pigasus_record *record)
{
	unsigned directions = 0;
	for (unsigned i = 0; i < record->id_count; i++)
		directions |= hints->directions[record->ids[i]];
	if (directions == ON_TO_CLIENT || directions == ON_TO_SERVER)
		return directions == ON_TO_CLIENT;
	return record->header.source_port < record->header.destination_port;
}
