#include "keywords/set_use.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/json.h"
#include "protocol/record/record.h"

static bool count_hit(const void *data, struct match *match)
{
	const struct set_use *use = data;
	atomic_fetch_add_explicit(&use->set->hits, 1, memory_order_relaxed);
	return false;
}

bool set_use_add(struct builder *builder, struct set_use *use, struct dataset *set, const char *context_key)
{
	const struct set_use *last = builder->program.set_uses;
	*use = (struct set_use){ set, pool_string(builder->pool, context_key),
				 .slot = last ? last->slot + 1 : 0, .next = last };
	if (use->slot == MAX_SET_USES)
		return REFUSE(builder, "a rule can use at most %d sets", MAX_SET_USES);
	builder->program.set_uses = use;
	builder_effect(builder, count_hit, use);
	return true;
}

struct span set_hit_address(struct set_hit *hit, address_t address)
{
	const uint64_t wire[2] = { htobe64((uint64_t)(address >> 64)), htobe64((uint64_t)address) };
	return (struct span){ memcpy(hit->address, wire, sizeof wire), sizeof wire };
}

void builder_address_check(struct builder *builder, check_fn *test, const void *data)
{
	builder_check(builder, test, data);
	builder->steady_check_count++;
	builder->rule->flags |= RULE_ADDRESS_SETS;
}

enum { PART_NAME, PART_KEY, PART_CONTEXT, PART_FACTS, PARTS };

struct facts {
	enum set_type type;
	int reputation; /* or -1 */
};

static bool write_hit(struct text *out, const struct span *parts, const struct record_options *options)
{
	json_key(out, parts[PART_NAME]);
	if (parts[PART_CONTEXT].len) {
		text_add(out, parts[PART_CONTEXT].data, parts[PART_CONTEXT].len);
		return true;
	}
	struct facts facts;
	memcpy(&facts, parts[PART_FACTS].data, sizeof facts);
	char *entry;
	size_t len;
	FILE *stream = heap_stream(&entry, &len);
	entry_print(facts.type, parts[PART_KEY], true, stream);
	fclose(stream);
	json_open(out, NULL, '{');
	json_put_bytes(out, "entry", (struct span){ (const uint8_t *)entry, len });
	if (facts.reputation >= 0)
		json_put_number(out, "reputation", (uint64_t)facts.reputation);
	json_close(out, '}');
	free(entry);
	return true;
}

static bool is_shadowed(const struct set_use *use, const struct match *match)
{
	for (const struct set_use *earlier = use->next; earlier; earlier = earlier->next)
		if (set_use_hit(earlier, match)->entry && strcmp(earlier->context_key, use->context_key) == 0)
			return true;
	return false;
}

void match_describe_sets(const struct rule *rule, const struct match *match, struct record *record)
{
	for (const struct set_use *use = rule->program->set_uses; use; use = use->next) {
		const struct set_entry *entry = set_use_hit(use, match)->entry;
		if (!entry || is_shadowed(use, match))
			continue;
		struct item item = entry_item(entry);
		item.key.len = min_u64(item.key.len, MAX_RECORD_TEXT);
		const struct facts facts = { use->set->definition.type,
					     use->shows_reputation ? item.reputation : -1 };
		const struct span parts[PARTS] = { span_of(use->context_key),
						   item.key,
						   item.context,
						   { (const uint8_t *)&facts, sizeof facts } };
		record_defer(record, write_hit, parts, PARTS);
	}
}
