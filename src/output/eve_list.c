/* The reference of event types, their options and protocols' events, in Markdown. */
#include "output/eve_list.h"

#include "output/eve_log.h"
#include "protocol/mismatch.h"

static bool is_first_of_name(enum eve_type id)
{
	for (enum eve_type earlier = 0; earlier < id; earlier++)
		if (eve_type_of(earlier) && !strcmp(eve_type_of(earlier)->name, eve_type_of(id)->name))
			return false;
	return true;
}

static void print_value(const char *value, FILE *out)
{
	if (value && *value)
		fprintf(out, " `%s`", value);
	fputs(" |", out);
}

static void print_options(const struct record_type *type, FILE *out)
{
	for (const struct record_option *option = type->options; option < type->options + type->option_count;
	     option++) {
		fprintf(out, "| `%s%s%s` |", type->name, *type->name ? "." : "", option->name);
		print_value(option->preset, out);
		print_value(option->main_preset, out);
		fprintf(out, " %s", option->help);
		for (const char *word = option->choices; word; word = strchr(word + 1, ','))
			fprintf(out, "%s%.*s%s", *word == ',' ? ", " : " [",
				(int)strcspn(word + (*word == ','), ","), word + (*word == ','),
				strchr(word + 1, ',') ? "" : "]");
		fputs(" |\n", out);
	}
}

static void print_events(const char *prefix, const char *const *names, unsigned count, FILE *out)
{
	fprintf(out, "| %s |", prefix);
	for (unsigned i = 0; i < count; i++) {
		fputs(" `", out);
		for (const char *letter = names[i]; *letter; letter++)
			fputc(ascii_lower((uint8_t)*letter), out);
		fputc('`', out);
	}
	fputs(" |\n", out);
}

void eve_list(FILE *out)
{
	fputs("## Types\n\n| Type | `event_type` | When |\n|---|---|---|\n", out);
	for (enum eve_type id = EVE_ALERT; id < EVE_TYPES; id++) {
		const struct record_type *type = eve_type_of(id);
		if (type)
			fprintf(out, "| `%s` | `%s` | %s |\n", type->name,
				type->event_type ? type->event_type : type->name, type->help);
	}
	fputs("\n## Options\n\n| Option | Default | In the main log | Meaning |\n|---|---|---|---|\n", out);
	for (enum eve_type id = 0; id < EVE_TYPES; id++)
		if (eve_type_of(id) && eve_type_of(id)->option_count && is_first_of_name(id))
			print_options(eve_type_of(id), out);
	fputs("\n## Protocol events\n\n| Protocol | Events |\n|---|---|\n", out);
	print_events("any, with no prefix", detection_events, DETECTION_EVENTS, out);
	for (unsigned service = 1; service < protocol_count; service++)
		if (protocols[service]->event_count)
			print_events(protocols[service]->name, protocols[service]->events,
				     protocols[service]->event_count, out);
}
