#include "control/reload_report.h"

#include "base/syntax.h"
#include "compile/compare.h"

enum { MAX_LISTED = 20, MAX_MESSAGE_BYTES = 200 };

struct key {
	uint32_t sid, node;
};

static struct span key_bytes(const struct key *key)
{
	return (struct span){ (const uint8_t *)key, sizeof *key };
}

struct section {
	const char *name;
	size_t count;
	FILE *out;
};

/* Counts an item, and begins its line if there is room for one. */
static bool section_add(struct section *section)
{
	if (++section->count > MAX_LISTED)
		return false;
	fprintf(section->out, "%s: ", section->name);
	return true;
}

static void section_end(const struct section *section)
{
	if (section->count > MAX_LISTED)
		fprintf(section->out, "%s: %zu more\n", section->name, section->count - MAX_LISTED);
}

static void rule_print(void *section, const struct rule *rule, const struct rule *before)
{
	FILE *out = ((struct section *)section)->out;
	if (!section_add(section))
		return;
	fputs("sid ", out);
	if (rule->gid != 1)
		fprintf(out, "%u:", rule->gid);
	fprintf(out, "%u", rule->sid);
	if (rule->node)
		fprintf(out, " of node %u", rule->node);
	fputs(" (", out);
	if (before && before->action != rule->action)
		fprintf(out, "%s, now ", action_words[before->action]);
	fprintf(out, "%s)%s%.*s\n", action_words[rule->action], *rule->message ? " " : "", MAX_MESSAGE_BYTES,
		rule->message);
}

static struct dictionary refusals_index(const struct rule_list *list)
{
	struct dictionary index = { 0 };
	for (struct rule_refusal *refusal = list->refusals; refusal < list->refusals + list->refused;
	     refusal++)
		*dictionary_slot(&index, span_of(refusal->text)) = refusal;
	return index;
}

/* Those that were not refused before come first. */
static void refused_print(const struct rule_list *old, const struct rule_list *list, FILE *out)
{
	struct section section = { "refused", .out = out };
	struct dictionary known = refusals_index(old);
	for (size_t i = 0; i < 2 * list->refused; i++) {
		const struct rule_refusal *refusal =
			&list->refusals[i < list->refused ? i : i - list->refused];
		bool is_known = dictionary_get(&known, span_of(refusal->text));
		if (is_known != (i >= list->refused) || !section_add(&section))
			continue;
		fprintf(out, "%s:%u: ", refusal->file, refusal->line);
		if (refusal->sid)
			fprintf(out, "sid %u: ", refusal->sid);
		fprintf(out, "%s\n", refusal->reason);
	}
	dictionary_clear(&known);
	section_end(&section);
}

void reload_report(const struct rule_list *old, const struct rule_list *list, FILE *out)
{
	struct section sections[DIFFERENCES];
	for (enum difference kind = 0; kind < DIFFERENCES; kind++) {
		sections[kind] = (struct section){ difference_words[kind], .out = out };
		rules_each_difference(old, list, kind, rule_print, &sections[kind]);
		section_end(&sections[kind]);
	}
	refused_print(old, list, out);
	fprintf(out, "%zu rules, from %zu: %zu added, %zu removed, %zu changed, %zu refused\n", list->loaded,
		old->loaded, sections[RULES_ADDED].count, sections[RULES_REMOVED].count,
		sections[RULES_CHANGED].count, list->refused);
}

/* What may have cost a rule. */
struct damage {
	struct dictionary by_sid;		 /* refusals, by sid and node */
	const struct rule_refusal *unidentified; /* a new one, which may stand for any rule */
	struct dictionary emptied;
	const struct rule_file *last_emptied; /* which may be a states file, or the list of rules.drop */
};

static void refusals_survey(struct damage *damage, const struct rule_list *old, const struct rule_list *list)
{
	struct dictionary known = refusals_index(old);
	for (struct rule_refusal *refusal = list->refusals; refusal < list->refusals + list->refused;
	     refusal++) {
		if (refusal->is_identified)
			*dictionary_slot(&damage->by_sid,
					 key_bytes(&(struct key){ refusal->sid, refusal->node })) = refusal;
		else if (!damage->unidentified && !dictionary_get(&known, span_of(refusal->text)))
			damage->unidentified = refusal;
	}
	dictionary_clear(&known);
}

/* An editor or a download empties a file before it writes it. */
static void files_survey(struct damage *damage, const struct rule_list *old, const struct rule_list *list)
{
	struct dictionary had_text = { 0 };
	for (struct rule_file *file = old->files; file < old->files + old->file_count; file++)
		if (file->size)
			*dictionary_slot(&had_text, span_of(file->path)) = file;
	for (struct rule_file *file = list->files; file < list->files + list->file_count; file++) {
		if (file->size || !dictionary_get(&had_text, span_of(file->path)))
			continue;
		*dictionary_slot(&damage->emptied, span_of(file->path)) = file;
		damage->last_emptied = file;
	}
	dictionary_clear(&had_text);
}

static bool blocks(const struct rule *rule)
{
	return rule && (rule->action == ACTION_DROP || rule->action == ACTION_REJECT);
}

/* `rule` is what has become of `before`, or NULL. */
static bool rule_is_spared(const struct damage *damage, struct dictionary *compared,
			   const struct rule *before, const struct rule *rule, struct error *error)
{
	bool is_unedited = rule && !rule_text_differs(before, rule);
	bool stops_blocking = blocks(before) && !blocks(rule) && (!rule || is_unedited);
	const struct rule_refusal *own =
		dictionary_get(&damage->by_sid, key_bytes(&(struct key){ before->sid, before->node }));
	if (own && (!rule || stops_blocking || rule->rev < before->rev))
		return error_set(error, "sid %u is in force, and has become unreadable at %s:%u: %s",
				 before->sid, own->file, own->line, own->reason);
	/* A line that sets a variable, or a state, may be the one that is damaged. */
	const struct rule_refusal *other = damage->unidentified;
	if (other &&
	    (!rule || stops_blocking || (is_unedited && rule_header_differs(compared, before, rule))))
		return error_set(error, "sid %u is in force, and would be %s while %s:%u is unreadable: %s",
				 before->sid, rule ? "changed" : "lost", other->file, other->line,
				 other->reason);
	const struct rule_file *emptied =
		rule ? NULL : dictionary_get(&damage->emptied, span_of(before->file));
	if (rule && stops_blocking)
		emptied = damage->last_emptied;
	return !emptied || error_set(error, "sid %u is in force, and would be %s now that %s is empty",
				     before->sid, rule ? "changed" : "lost", emptied->path);
}

bool reload_loses_no_rule(const struct rule_list *old, const struct rule_list *list, struct error *error)
{
	struct damage damage = { 0 };
	struct dictionary now = rules_index(list), compared = { 0 };
	refusals_survey(&damage, old, list);
	files_survey(&damage, old, list);
	bool good = true;
	for (const struct rule *before = old->rules; good && before < old->rules + old->count; before++)
		good = before->part != PART_MAIN ||
		       rule_is_spared(&damage, &compared, before, rule_counterpart(&now, before), error);
	struct dictionary *used[] = { &damage.by_sid, &damage.emptied, &now, &compared };
	for (size_t i = 0; i < COUNT_OF(used); i++)
		dictionary_clear(used[i]);
	return good;
}

bool reload_keeps_half(const struct rule_list *old, const struct rule_list *list, struct error *error)
{
	return 2 * list->count >= old->count ||
	       error_set(error, "the rules would fall by more than half, from %zu to %zu", old->count,
			 list->count);
}
