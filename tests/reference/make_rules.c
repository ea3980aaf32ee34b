/* Generates rule sets. Each restriction here keeps out of a corner that reference_test.c lists. */
#include <ctype.h>

#include "reference/case.h"

enum { STREAM_WINDOW = 4096, BODY_WINDOW = 65536, SMALL_WINDOW = 64 };

struct maker {
	uint64_t *seed;
	struct ref_rules *set;
	struct ref_rule *rule;
	bool favours_bodies;
	unsigned drop_odds, pass_odds, flowbit_odds, filter_odds;
};

/* Rules and traffic draw on one small vocabulary, so that matches and near misses are both common. */
static void make_words(struct ref_rules *set, uint64_t *seed)
{
	static const char letters[] = "qzxjvtaeQZ";
	for (unsigned word = 0; word < set->word_count; word++)
		for (unsigned len = 2 + random_below(seed, word % 2 ? MAX_WORD - 1 : 6); len--;)
			set->words[word][len] = letters[random_below(seed, sizeof letters - 1)];
}

static const char *any_word(struct maker *maker)
{
	return maker->set->words[random_below(maker->seed, maker->set->word_count)];
}

/* Snort 2 names these after each content, so nothing but a content can be relative in them. */
static bool is_modifier(const struct ref_rule *rule, enum ref_buffer buffer)
{
	return rule->dialect == SNORT2 && buffer != PAYLOAD && buffer != SNORT_FILE_DATA;
}

static void make_content(struct maker *maker, struct chain *chain, struct ref_option *option)
{
	uint64_t *seed = maker->seed;
	const char *text = any_word(maker);
	if (chain->buffer == METHOD)
		text = one_in(seed, 2) ? "POST" : "GET";
	else if (chain->buffer == STATUS)
		text = one_in(seed, 2) ? "200" : "40";
	for (size_t i = 0; text[i]; i++)
		option->text[i] = option->sample[i] = chain->buffer == HOST ? tolower(text[i]) : text[i];
	option->nocase = chain->buffer != HOST && one_in(seed, 3);
	bool is_placed = option->is_relative || one_in(seed, 4);
	if (is_placed && one_in(seed, 2))
		option->skip = (int)random_below(seed, 10) - (option->is_relative ? 2 : 0);
	if (is_placed && !one_in(seed, 3))
		option->room = strlen(text) + random_below(seed, PICK(seed, 1, 4, 40));
}

/* At each start the longest match comes first, which tells whether any match has a new byte. */
static void make_pcre(struct maker *maker, struct ref_option *option, bool may_anchor, bool may_end)
{
	uint64_t *seed = maker->seed;
	const char *first = any_word(maker), *second = any_word(maker);
	const char *caret = may_anchor && one_in(seed, 4) ? "^" : "";
	unsigned form = random_below(seed, 5);
	int error;
	size_t where;
	option->endswith = may_end && one_in(seed, 6);
	option->nocase = one_in(seed, 3);
	if (form == 0) {
		bool is_longer = strlen(first) > strlen(second);
		sprintf(option->text, "%s(?:%s|%s)", caret, is_longer ? first : second,
			is_longer ? second : first);
		strcpy(option->sample, second);
	} else {
		const char *gap = (const char *[]){ ".{0,9}", "[m-n]+", "[^q]{2}", ".*" }[form - 1];
		sprintf(option->text, "%s%s%s%s", caret, first, gap, second);
		sprintf(option->sample, "%smn%s", first, second);
	}
	if (option->endswith)
		strcat(option->text, "$");
	option->regex =
		pcre2_compile((PCRE2_SPTR)option->text, PCRE2_ZERO_TERMINATED,
			      PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | (option->nocase ? PCRE2_CASELESS : 0),
			      &error, &where, NULL);
	assert_non_null(option->regex);
}

static void add_chain(struct maker *maker, enum ref_buffer buffer)
{
	uint64_t *seed = maker->seed;
	struct ref_rule *rule = maker->rule;
	struct chain *chain = &rule->chains[rule->chain_count++];
	bool is_stream = buffer == PAYLOAD && !rule->is_udp, is_word = buffer == METHOD || buffer == STATUS;
	bool has_end = buffer != HEADERS && buffer != RAW_HEADERS, is_anchored = false;
	unsigned count = is_word ? 1 : PICK(seed, 1, 1, 1, 2, 2, 2, 3, MAX_OPTIONS);
	for (chain->buffer = buffer; chain->count < count; chain->count++) {
		struct ref_option *option = &chain->options[chain->count];
		bool is_first = !chain->count, is_last = chain->count + 1 == count;
		bool may_negate =
			is_first ? rule->chain_count > 1 && is_last && !is_body(buffer) : !is_anchored;
		option->is_relative = !is_first && (is_anchored || !one_in(seed, 3));
		option->is_negated = may_negate && one_in(seed, 3);
		if (is_last && !is_word && buffer != HOST && one_in(seed, 5)) {
			option->kind = PCRE;
			option->is_relative &= !is_modifier(rule, buffer);
			make_pcre(maker, option,
				  (!is_stream || option->is_relative) &&
					  !(option->is_negated && (is_stream || is_body(buffer))),
				  has_end && !is_stream && !option->is_negated);
		} else if (!is_first && has_end && !is_modifier(rule, buffer) && one_in(seed, 6)) {
			option->kind = ISDATAAT;
			option->is_relative |= is_stream;
			option->skip = 1 + (int)random_below(seed, PICK(seed, 3, 40));
		} else {
			make_content(maker, chain, option);
			if (is_stream && !is_first && !option->is_relative)
				option->skip = option->room = 0;
			is_anchored |= is_stream && is_first && (option->skip || option->room);
			option->endswith = rule->dialect == SURICATA && has_end && is_last && !is_anchored &&
					   !option->is_negated && !option->is_relative && !option->skip &&
					   !option->room && one_in(seed, 6);
		}
	}
}

static enum ref_buffer head_buffer(struct maker *maker, enum side side)
{
	uint64_t *seed = maker->seed;
	if (side == SERVER)
		return PICK(seed, STATUS, HEADERS, RAW_HEADERS);
	if (maker->rule->dialect == SURICATA)
		return PICK(seed, METHOD, URI, URI, URI, RAW_URI, HOST, USER_AGENT, COOKIE, HEADERS,
			    RAW_HEADERS);
	return PICK(seed, METHOD, SNORT_URI, SNORT_URI, RAW_URI, COOKIE, HEADERS, RAW_HEADERS,
		    maker->rule->dialect == SNORT3 ? USER_AGENT : SNORT_URI);
}

static enum ref_buffer body_buffer(struct maker *maker, enum side side)
{
	static const enum ref_buffer buffers[REF_DIALECTS][SIDES][3] = {
		[SURICATA] = { { FILE_DATA, REQUEST_BODY, REQUEST_BODY },
			       { FILE_DATA, FILE_DATA, RESPONSE_BODY } },
		[SNORT2] = { { SNORT_FILE_DATA, CLIENT_BODY, CLIENT_BODY },
			     { SNORT_FILE_DATA, SNORT_FILE_DATA, SNORT_FILE_DATA } },
		[SNORT3] = { { SNORT_FILE_DATA, CLIENT_BODY, RAW_BODY },
			     { SNORT_FILE_DATA, SNORT_FILE_DATA, RAW_BODY } },
	};
	return buffers[maker->rule->dialect][side][random_below(maker->seed, 3)];
}

static void add_http_chains(struct maker *maker)
{
	uint64_t *seed = maker->seed;
	struct ref_rule *rule = maker->rule;
	enum side side = one_in(seed, 3) ? SERVER : CLIENT;
	bool has_body = maker->favours_bodies ? !one_in(seed, 5) : one_in(seed, 3);
	enum ref_buffer first = head_buffer(maker, side);
	enum ref_buffer last = has_body ? body_buffer(maker, side) : head_buffer(maker, side);
	rule->from[side] = true;
	if (first != last && one_in(seed, 4))
		add_chain(maker, first);
	else if ((last == FILE_DATA || last == SNORT_FILE_DATA) && one_in(seed, 3))
		rule->from[!side] = true;
	add_chain(maker, last);
}

static void add_flowbits(struct maker *maker)
{
	uint64_t *seed = maker->seed;
	struct ref_rule *rule = maker->rule;
	bool is_at_once = rule->is_udp || (last_buffer(rule) != PAYLOAD && !is_body(last_buffer(rule)));
	unsigned bit = random_below(seed, is_at_once ? FLOWBITS : UNSET_FLOWBIT);
	if (rule->action == ALERT && !rule->filter.kind && !one_in(seed, 3)) {
		rule->write = bit == UNSET_FLOWBIT && one_in(seed, 3) ? UNSET : SET;
		rule->written_bit = bit;
		rule->noalert = one_in(seed, 2);
		if (!bit || !one_in(seed, 3))
			return;
		bit = random_below(seed, bit);
	}
	rule->test = one_in(seed, 4) ? ISNOTSET : ISSET;
	rule->tested_bit = bit;
}

static void add_filter(struct maker *maker)
{
	uint64_t *seed = maker->seed;
	struct ref_rule *rule = maker->rule;
	struct ref_filter *filter = &rule->filter;
	filter->kind = PICK(seed, LIMIT, EVERY, BOTH, DETECTION_FILTER, DETECTION_FILTER, RATE_FILTER,
			    RATE_FILTER, SUPPRESS);
	filter->is_line = filter->kind != DETECTION_FILTER &&
			  (filter->kind > DETECTION_FILTER || rule->dialect == SNORT3 || one_in(seed, 2));
	filter->replaces_own =
		filter->is_line && filter->kind <= BOTH && rule->dialect != SNORT3 && one_in(seed, 3);
	filter->track = PICK(seed, BY_SRC, BY_DST);
	if (filter->kind == SUPPRESS) {
		filter->client = random_below(seed, CLIENTS + 1);
		filter->track = PICK(seed, BY_SRC, BY_DST, BY_EITHER);
	} else if ((filter->is_line || rule->dialect == SURICATA) && one_in(seed, 2)) {
		filter->track = PICK(seed, BY_RULE, BY_FLOW,
				     rule->from[CLIENT] != rule->from[SERVER] ? BY_BOTH : BY_RULE);
	}
	filter->count = 1 + random_below(seed, 3);
	filter->seconds = PICK(seed, SHORT_SECONDS, LONG_SECONDS);
	filter->timeout = PICK(seed, SHORT_SECONDS, LONG_SECONDS);
	filter->new_action = rule->action == DROP ? ALERT : DROP;
}

/* A rule that counts requests by the hundred, as one against guessing passwords does. */
static void make_counting_rule(struct maker *maker)
{
	struct ref_rule *rule = maker->rule;
	struct chain *chain = &rule->chains[rule->chain_count++];
	rule->from[CLIENT] = true;
	rule->action = PICK(maker->seed, ALERT, DROP);
	*chain = (struct chain){ rule->dialect == SURICATA ? URI : SNORT_URI,
				 1,
				 { { .text = "/", .sample = "/" } } };
	add_filter(maker);
	rule->filter.count = 100 + random_below(maker->seed, 220);
}

static void make_rule(struct maker *maker)
{
	uint64_t *seed = maker->seed;
	struct ref_rule *rule = maker->rule;
	rule->action = one_in(seed, maker->drop_odds) ? DROP : one_in(seed, maker->pass_odds) ? PASS : ALERT;
	if (one_in(seed, maker->favours_bodies ? 6 : 2)) {
		unsigned sides = 1 + random_below(seed, 3);
		rule->is_udp = one_in(seed, 4);
		rule->from[CLIENT] = sides & 1;
		rule->from[SERVER] = sides & 2;
		add_chain(maker, PAYLOAD);
	} else {
		add_http_chains(maker);
	}
	rule->is_established = !rule->is_udp && one_in(seed, 2);
	if (rule->from[CLIENT] != rule->from[SERVER] && one_in(seed, 4)) {
		rule->client = random_below(seed, CLIENTS + 1);
		rule->port = PICK(seed, 0, HTTP_PORT, OTHER_PORT);
	}
	if (rule->action != PASS && one_in(seed, maker->filter_odds))
		add_filter(maker);
	if (one_in(seed, maker->flowbit_odds))
		add_flowbits(maker);
}

void rules_make(struct ref_rules *rules, uint64_t seed)
{
	bool is_large = one_in(&seed, 10);
	struct maker maker = { &seed, rules };
	memset(rules, 0, sizeof *rules);
	rules->count = is_large ? MAX_RULES : 2 + random_below(&seed, 14);
	rules->word_count = is_large ? MAX_WORDS : 6 + random_below(&seed, 10);
	rules->stream_window = PICK(&seed, STREAM_WINDOW, STREAM_WINDOW, SMALL_WINDOW);
	rules->body_window = PICK(&seed, BODY_WINDOW, BODY_WINDOW, SMALL_WINDOW);
	maker.favours_bodies = one_in(&seed, 3);
	maker.drop_odds = PICK(&seed, 3, 6, 12) * (is_large ? 3 : 1);
	maker.pass_odds = PICK(&seed, 6, 12, 100) * (is_large ? 3 : 1);
	maker.flowbit_odds = PICK(&seed, 1, 2, 4, 100);
	maker.filter_odds = PICK(&seed, 2, 4, 100);
	make_words(rules, &seed);
	for (maker.rule = rules->rules; maker.rule < rules->rules + rules->count; maker.rule++) {
		maker.rule->dialect = random_below(&seed, REF_DIALECTS);
		if (maker.rule == rules->rules && one_in(&seed, 3))
			make_counting_rule(&maker);
		else
			make_rule(&maker);
	}
}

void rules_free(struct ref_rules *rules)
{
	for (struct ref_rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
		for (struct chain *chain = rule->chains; chain < rule->chains + rule->chain_count; chain++)
			for (unsigned i = 0; i < chain->count; i++)
				pcre2_code_free(chain->options[i].regex);
}
