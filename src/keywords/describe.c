/* Keywords that say what a rule is and what it does, and test nothing. */
#include <stdio.h>

#include "keywords/builder.h"
#include "keywords/table.h"

enum { TAG_PACKETS_DEFAULT = 256, SHARED_OBJECT_GID = 3, TAG_BYTES_PER_PACKET = 1500 };

/* The Suricata release whose rule language weir follows, for `requires`. */
#define VERSION(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))
#define LANGUAGE_VERSION VERSION(8, 0, 6)

static bool message_parse(struct builder *builder, char *value)
{
	if (*builder->rule->message)
		return REFUSE(builder, "the rule has two");
	char *message = pool_string(builder->pool, syntax_unquote(value));
	char *out = message;
	for (const char *at = message; *at; at++) {
		if (at[0] == '\\' && at[1] && strchr("\\\";:", at[1]))
			at++;
		*out++ = *at;
	}
	*out = '\0';
	builder->rule->message = message;
	return true;
}

static bool u32_parse(struct builder *builder, char *value, int64_t least, uint32_t *member)
{
	int64_t number;
	if (!syntax_number(syntax_unquote(value), least, UINT32_MAX, &number, builder->error))
		return false;
	*member = number;
	return true;
}

static bool sid_parse(struct builder *builder, char *value)
{
	if (builder->rule->sid)
		return REFUSE(builder, "the rule has two");
	return u32_parse(builder, value, 1, &builder->rule->sid);
}

static bool gid_parse(struct builder *builder, char *value)
{
	struct rule *rule = builder->rule;
	if (!u32_parse(builder, value, 0, &rule->gid))
		return false;
	if (rule->gid == SHARED_OBJECT_GID && rule->dialect != DIALECT_SURICATA)
		return REFUSE(builder, "3 marks a stub, and weir loads no shared-object rules");
	return true;
}

static bool rev_parse(struct builder *builder, char *value)
{
	return u32_parse(builder, value, 0, &builder->rule->rev);
}

static bool priority_parse(struct builder *builder, char *value)
{
	builder->has_priority = true;
	return u32_parse(builder, value, 0, &builder->rule->priority);
}

static bool classtype_parse(struct builder *builder, char *value)
{
	struct rule *rule = builder->rule;
	if (strpbrk(value, BLANKS ":"))
		return REFUSE(builder, "it must be one word; is a semicolon missing?");
	const struct classification *known = dictionary_get(&builder->shared->classes, span_of(value));
	rule->classtype = pool_string(builder->pool, value);
	rule->category = known ? known->description : rule->classtype;
	if (known && !builder->has_priority)
		rule->priority = known->priority;
	return true;
}

/* A service that weir has no parser for is never recognised, so the rule's ports decide, as in Snort. */
static bool service_parse(struct builder *builder, char *value)
{
	for (char *name; (name = syntax_next(&value, ","));)
		builder->named_services |= services_named(syntax_unquote(name));
	return true;
}

static bool metadata_parse(struct builder *builder, char *value)
{
	struct rule *rule = builder->rule;
	char *rest = pool_string(builder->pool, value);
	for (char *key; (key = syntax_next(&rest, ","));) {
		char *text = syntax_argument(key);
		if (rule->metadata_count == MAX_METADATA)
			return REFUSE(builder, "it has more than %d entries", MAX_METADATA);
		if (!strcmp(key, "engine") && !strcmp(text, "shared"))
			return REFUSE(builder,
				      "`engine shared` marks a stub, and weir loads no shared-object rules");
		if (!strcmp(key, "service") && rule->dialect == DIALECT_SNORT2)
			builder->named_services |= services_named(text);
		if (*text)
			builder->metadata[rule->metadata_count++] = (struct rule_metadata){ key, text };
	}
	return true;
}

static bool target_parse(struct builder *builder, char *value)
{
	builder->rule->target = syntax_is(value, "dst_ip") ? 2 : 1 + syntax_choice(value, "src_ip dest_ip");
	return builder->rule->target || REFUSE(builder, "it must be src_ip or dest_ip");
}

/* Snort 3 writes "packets 5" where the others write "5,packets". */
static bool tag_parse(struct builder *builder, char *value)
{
	struct rule *rule = builder->rule;
	const char *word = syntax_next(&value, ",");
	if (!word || !syntax_is(word, "session host host_src host_dst"))
		return REFUSE(builder, "it must begin with session or host");
	while ((word = syntax_next(&value, "," BLANKS))) {
		if (syntax_is(word, "src dst exclusive"))
			continue;
		const char *other = syntax_next(&value, "," BLANKS);
		bool unit_first = syntax_is(word, "packets seconds bytes");
		const char *unit = unit_first ? word : other;
		int64_t count;
		if (!syntax_number(unit_first ? other : word, 0, UINT32_MAX, &count, builder->error))
			return false;
		if (!unit || !syntax_is(unit, "packets seconds bytes"))
			return REFUSE(builder, "it counts packets, seconds or bytes");
		if (syntax_is(unit, "seconds"))
			rule->tag_seconds = count;
		else
			rule->tag_packets =
				syntax_is(unit, "bytes") ? count / TAG_BYTES_PER_PACKET + 1 : count;
	}
	if (!rule->tag_packets && !rule->tag_seconds)
		rule->tag_packets = TAG_PACKETS_DEFAULT;
	return true;
}

static bool flag_parse(struct builder *builder, char *value)
{
	builder->rule->flags |= *(const uint32_t *)builder->keyword->data;
	return true;
}

static bool alert_parse(struct builder *builder, char *value)
{
	builder->rule->flags = (builder->rule->flags & ~RULE_NO_ALERT) | RULE_LOGS_PASS;
	return true;
}

/* Its direction and scope say only what to keep. */
static bool enable_parse(struct builder *builder, char *value)
{
	if (*value && !syntax_is(value, "yes no inherit"))
		return REFUSE(builder, "it must be yes, no or inherit");
	builder->enabled = !*value || syntax_is(value, "yes");
	builder->disabled = syntax_is(value, "no");
	return true;
}

/* For keywords that only inform a reader, or hint at how another engine should search. */
static bool remark_parse(struct builder *builder, char *value)
{
	return true;
}

/* Reads comparisons that must all hold, such as ">= 7.0.3 < 8". */
static bool version_fits(struct builder *builder, char *text, bool *fits)
{
	*fits = true;
	while (*(text += strspn(text, BLANKS))) {
		char sign[3] = "";
		size_t sign_len = min_u64(strspn(text, "<>=!"), sizeof sign - 1);
		memcpy(sign, text, sign_len);
		text += sign_len;
		int64_t parts[3] = { 0 };
		char *version = syntax_next(&text, BLANKS);
		for (size_t i = 0; i < COUNT_OF(parts) && (!i || version); i++)
			if (!syntax_number(syntax_next(&version, "."), 0, UINT16_MAX, &parts[i],
					   builder->error))
				return false;
		struct range range;
		if (!range_compare(sign, VERSION(parts[0], parts[1], parts[2]), &range, builder->error))
			return false;
		*fits &= range_has(&range, LANGUAGE_VERSION);
		if (!text)
			break;
	}
	return true;
}

bool requirement_parse(struct builder *builder, char *value)
{
	unsigned versions = 0;

	for (char *item; (item = syntax_next(&value, ","));) {
		bool met = false, fits;
		if (span_starts(span_of(item), SPAN("version"))) {
			if (versions++)
				return REFUSE(builder, "it names the version twice");
			item += strlen("version");
			for (char *choice; (choice = syntax_next(&item, "|")); met |= fits)
				if (!version_fits(builder, choice, &fits))
					return false;
		} else {
			const char *name = syntax_argument(item);
			const struct meaning *meaning =
				keywords_find(&builder->shared->keywords, span_of(name));
			const struct keyword *own = meaning ? meaning->keyword[DIALECT_SURICATA] : NULL;
			met = (syntax_is(item, "keyword") && meaning && (!own || own->parse)) ||
			      (syntax_is(item, "feature") && syntax_is(name, "ja3 ja4"));
		}
		builder->disabled |= !met;
	}
	return true;
}

const struct keyword describe_keywords[] = {
	{ "msg", IN_ALL, TAKES_VALUE, message_parse, "the alert's text" },
	{ "sid", IN_ALL, TAKES_VALUE, sid_parse, "the rule's number" },
	{ "gid", IN_ALL, TAKES_VALUE, gid_parse, "its group's number" },
	{ "rev", IN_ALL, TAKES_VALUE, rev_parse, "its revision; of two rules with one sid, the higher wins" },
	{ "classtype", IN_ALL, TAKES_VALUE, classtype_parse, "its category and default priority" },
	{ "priority", IN_ALL, TAKES_VALUE, priority_parse, "its severity; 1 is the highest" },
	{ "metadata", IN_ALL, TAKES_EITHER, metadata_parse, "pairs to log; in Snort 2, also its services" },
	{ "reference", IN_ALL, TAKES_VALUE, remark_parse, "where to read more" },
	{ "rem", IN_SNORT3, TAKES_VALUE, remark_parse, "a comment" },
	{ "service", IN_SNORT3, TAKES_VALUE, service_parse, "protocols that stand in for the ports" },
	{ "target", IN_SURICATA | IN_SNORT3, TAKES_VALUE, target_parse, "which end is attacked" },
	{ "tag", IN_ALL, TAKES_VALUE, tag_parse, "log more packets of the flow" },
	{ "noalert", IN_SURICATA, TAKES_NOTHING, flag_parse, "act, but log nothing",
	  &(const uint32_t){ RULE_NO_ALERT } },
	{ "alert", IN_SURICATA, TAKES_NOTHING, alert_parse,
	  "undo `noalert`; on a pass rule, log what it passes" },
	{ "bypass", IN_SURICATA, TAKES_NOTHING, flag_parse, "stop inspecting the flow",
	  &(const uint32_t){ RULE_BYPASS } },
	{ "enable", IN_SNORT3, TAKES_EITHER, enable_parse, "turn the rule on or off" },
	{ "requires", IN_SURICATA, TAKES_VALUE, requirement_parse,
	  "turn the rule off unless Suricata 8.0.6 would load it" },
	{ "prefilter", IN_SURICATA, TAKES_NOTHING, remark_parse, "a hint; weir chooses its own filter" },
	{ 0 },
};
