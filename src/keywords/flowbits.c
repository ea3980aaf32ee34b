/* `flowbits` and `flowint`. */
#include "keywords/builder.h"
#include "keywords/flowvars.h"

enum { MAX_NAMES = 64, KIND_BIT = 'b', KIND_NUMBER = 'i' };

#define BIT_COMMANDS "set unset toggle setx isset isnotset"
enum bit_command { BIT_SET, BIT_UNSET, BIT_TOGGLE, BIT_SET_ALONE, BIT_IS_SET, BIT_IS_NOT_SET };

#define NUMBER_COMMANDS "= + - isset notset isnotset == != < <= > >="
enum number_command {
	NUMBER_SET,
	NUMBER_ADD,
	NUMBER_SUBTRACT,
	NUMBER_IS_SET,
	NUMBER_NOT_SET,
	NUMBER_IS_NOT_SET,
	NUMBER_EQUAL,
	NUMBER_UNEQUAL,
	NUMBER_LESS,
	NUMBER_AT_MOST,
	NUMBER_MORE,
	NUMBER_AT_LEAST,
};

struct flowbits {
	enum bit_command command;
	bool needs_all;
	unsigned count;
	uint32_t *ids;
	struct flowbit_group *group;
};

/* Snort 2's named sets of bits. Rules that come later add members, so options point here. */
struct flowbit_group {
	struct flowbit_member {
		uint32_t id;
		struct flowbit_member *next;
	} * members;
};

struct flowint {
	enum number_command command;
	uint32_t id;
	uint32_t value, other_id; /* the operand is another flowint if it has an id */
};

static bool bits_test(const void *data, const struct match *match)
{
	const struct flowbits *bits = data;
	if (!match->flowvars)
		return false;
	unsigned count = bits->count, set = 0;
	for (unsigned i = 0; i < bits->count; i++)
		set += flowvars_has(*match->flowvars, bits->ids[i]);
	for (const struct flowbit_member *member = bits->count ? NULL : bits->group->members; member;
	     member = member->next) {
		set += flowvars_has(*match->flowvars, member->id);
		count++;
	}
	return (bits->needs_all ? set == count : set > 0) == (bits->command == BIT_IS_SET);
}

static bool bit_change(struct match *match, uint32_t id, enum bit_command command)
{
	return flowvars_set(match, id,
			    command == BIT_TOGGLE ? !flowvars_has(*match->flowvars, id)
						  : command != BIT_UNSET);
}

static bool bits_apply(const void *data, struct match *match)
{
	const struct flowbits *bits = data;
	bool changed = false;
	if (!match->flowvars)
		return false;
	if (!bits->count || bits->command == BIT_SET_ALONE)
		for (const struct flowbit_member *member = bits->group->members; member;
		     member = member->next)
			changed |= bit_change(match, member->id, bits->count ? BIT_UNSET : bits->command);
	for (unsigned i = 0; i < bits->count; i++)
		changed |= bit_change(match, bits->ids[i], bits->command);
	return changed;
}

static void group_join(struct builder *builder, struct flowbits *bits, const char *name)
{
	void **slot = dictionary_slot(&builder->shared->flowbit_groups, span_of(name));
	if (!*slot)
		*slot = BUILDER_NEW(builder, struct flowbit_group);
	bits->group = *slot;
	for (unsigned i = 0; i < bits->count && bits->command < BIT_IS_SET; i++) {
		struct flowbit_member **link = &bits->group->members;
		while (*link && (*link)->id != bits->ids[i])
			link = &(*link)->next;
		if (!*link)
			*link = POOL_COPY(builder->pool, &(struct flowbit_member){ bits->ids[i] }, 1);
	}
}

static bool names_parse(struct builder *builder, struct flowbits *bits, char *names)
{
	bool is_suricata = builder->rule->dialect == DIALECT_SURICATA;
	bool has_or = strchr(names, '|');
	uint32_t ids[MAX_NAMES];
	if (has_or && (bits->command < BIT_IS_SET || (!is_suricata && strchr(names, '&'))))
		return REFUSE(builder, "`|` is only for tests, and does not mix with `&`");
	/* "isnotset,a|b" means that one is unset in Suricata, but that neither is set in Snort. */
	bits->needs_all = !has_or || (is_suricata && bits->command == BIT_IS_NOT_SET);
	for (const char *name; (name = syntax_next(&names, is_suricata ? "|" : "|&"));) {
		if (bits->count == MAX_NAMES)
			return REFUSE(builder, "it names more than %d bits", MAX_NAMES);
		if (!builder_state(builder, KIND_BIT, name, bits->command < BIT_IS_SET, &ids[bits->count++]))
			return false;
	}
	bits->ids = POOL_COPY(builder->pool, ids, bits->count);
	return bits->count || REFUSE(builder, "it needs a name");
}

static bool flowbits_parse(struct builder *builder, char *value)
{
	struct rule *rule = builder->rule;
	const char *word = syntax_trim(strsep(&value, ","));
	if (syntax_is(word, "noalert")) {
		rule->flags |= RULE_NO_ALERT;
		return !syntax_next(&value, ",") || REFUSE(builder, "nothing may follow noalert");
	}
	char *names = syntax_next(&value, ",");
	const char *group = syntax_next(&value, ",");
	int command = syntax_choice(word, BIT_COMMANDS);
	if (command < 0 || !names || value || (command == BIT_SET_ALONE && !group))
		return REFUSE(builder, "it must be noalert, or one of " BIT_COMMANDS " and a name");

	struct flowbits *bits = BUILDER_NEW(builder, struct flowbits);
	bits->command = command;
	if (group && syntax_is(names, "any all"))
		bits->needs_all = syntax_is(names, "all");
	else if (!names_parse(builder, bits, names))
		return false;
	if (group)
		group_join(builder, bits, group);
	rule->flags |= command < BIT_IS_SET ? RULE_WRITES_STATE : RULE_READS_STATE;
	builder->clears_bits |= command == BIT_UNSET || command == BIT_TOGGLE;
	if (command == BIT_IS_SET && bits->needs_all && bits->count && !rule->needs_bit)
		rule->needs_bit = bits->ids[0];
	if (command < BIT_IS_SET)
		builder_effect(builder, bits_apply, bits)->writes_state = true;
	else
		builder_check(builder, bits_test, bits)->reads_state = true;
	return true;
}

/* A flowint that is not set counts as 0 here. */
static uint32_t operand_of(const struct flowint *flowint, const struct flowvars *flowvars)
{
	uint32_t value = flowint->value;
	if (flowint->other_id)
		flowvars_number(flowvars, flowint->other_id, &value);
	return value;
}

static bool number_test(const void *data, const struct match *match)
{
	const struct flowint *flowint = data;
	uint32_t value;
	if (!match->flowvars)
		return false;
	if (!flowvars_number(*match->flowvars, flowint->id, &value))
		return flowint->command == NUMBER_NOT_SET || flowint->command == NUMBER_IS_NOT_SET;
	uint32_t other = operand_of(flowint, *match->flowvars);
	const bool holds[] = {
		[NUMBER_IS_SET] = true,
		[NUMBER_EQUAL] = value == other,
		[NUMBER_UNEQUAL] = value != other,
		[NUMBER_LESS] = value<other, [NUMBER_AT_MOST] = value <= other, [NUMBER_MORE] = value> other,
		[NUMBER_AT_LEAST] = value >= other
	};
	return holds[flowint->command];
}

static bool number_apply(const void *data, struct match *match)
{
	const struct flowint *flowint = data;
	uint32_t value = 0;
	if (!match->flowvars)
		return false;
	uint32_t other = operand_of(flowint, *match->flowvars);
	if (flowint->command != NUMBER_SET)
		flowvars_number(*match->flowvars, flowint->id, &value);
	return flowvars_set_number(match, flowint->id,
				   flowint->command == NUMBER_SUBTRACT ? value - other : value + other);
}

static bool flowint_parse(struct builder *builder, char *value)
{
	struct flowint *flowint = BUILDER_NEW(builder, struct flowint);
	const char *name = syntax_next(&value, ","), *word = syntax_next(&value, ","),
		   *operand = syntax_next(&value, ",");
	int command = word ? syntax_choice(word, NUMBER_COMMANDS) : -1;
	bool writes = command < NUMBER_IS_SET;
	if (command < 0 || value || !operand == (writes || command >= NUMBER_EQUAL))
		return REFUSE(builder,
			      "it needs a name, one of " NUMBER_COMMANDS ", and a value for any sign");
	flowint->command = command;
	int64_t number = 0;
	if (operand && (*operand < '0' || *operand > '9')) {
		if (!builder_state(builder, KIND_NUMBER, operand, false, &flowint->other_id))
			return false;
	} else if (operand && !syntax_number(operand, 0, UINT32_MAX, &number, builder->error)) {
		return false;
	}
	flowint->value = number;
	if (writes)
		builder_effect(builder, number_apply, flowint)->writes_state = true;
	else
		builder_check(builder, number_test, flowint)->reads_state = true;
	return builder_state(builder, KIND_NUMBER, name, writes, &flowint->id);
}

const struct keyword flowbit_keywords[] = {
	{ "flowbits", IN_ALL, TAKES_VALUE, flowbits_parse,
	  "set or test named bits, with `a\\|b`, Snort's `a&b` and its groups" },
	{ "flowint", IN_SURICATA, TAKES_VALUE, flowint_parse, "set, add to or test a named number" },
	{ 0 },
};
