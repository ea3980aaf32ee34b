#include "keywords/regex/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/heap.h"
#include "keywords/builder.h"
#include "keywords/regex/nfa.h"

enum { STACK_FIRST = 64 * 1024, MAX_STACK = 4 * 1024 * 1024, GROUPS_KEPT = 2, MESSAGE_BYTES = 128 };

struct regex {
	pcre2_code *code;
	const char *pattern;
	unsigned flags;
};

struct regex_scratch {
	pcre2_match_data *data;
	pcre2_match_context *context;
	pcre2_jit_stack *stack;
	struct nfa *nfa;
	uint32_t max_steps;
};

static uint32_t options_of(unsigned flags)
{
	static const uint32_t options[] = { PCRE2_CASELESS, PCRE2_DOTALL,   PCRE2_MULTILINE,
					    PCRE2_EXTENDED, PCRE2_ANCHORED, PCRE2_DOLLAR_ENDONLY,
					    PCRE2_UNGREEDY };
	/* Traffic is not valid UTF-8, and the fast entry point does not check. */
	uint32_t all = PCRE2_NEVER_UTF;
	for (size_t i = 0; i < COUNT_OF(options); i++)
		all |= flags & 1 << i ? options[i] : 0;
	return all;
}

static bool regex_fail(struct error *error, int code)
{
	PCRE2_UCHAR message[MESSAGE_BYTES];
	pcre2_get_error_message(code, message, sizeof message);
	return error_set(error, "%s", (const char *)message);
}

static struct regex *regex_compile(struct rule_storage *storage, const char *pattern, unsigned flags,
				   struct error *error)
{
	int code;
	PCRE2_SIZE offset;
	pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options_of(flags),
					     &code, &offset, NULL);
	if (!compiled) {
		regex_fail(error, code);
		error_prefix(error, "at byte %zu of the pattern: ", offset);
		return NULL;
	}
	struct regex *regex = POOL_NEW(&storage->pool, struct regex);
	*regex = (struct regex){ compiled, pool_string(&storage->pool, pattern), flags };
	storage->regexes = heap_grow(storage->regexes, storage->regex_count, sizeof(struct regex *));
	storage->regexes[storage->regex_count++] = regex;
	return regex;
}

struct regex *regex_intern(struct builder_shared *shared, const char *pattern, unsigned flags,
			   struct error *error)
{
	size_t len = strlen(pattern);
	uint8_t *key = heap_copy(pattern, len + 1);
	key[len] = flags;
	void **known = dictionary_slot(&shared->regexes, (struct span){ key, len + 1 });
	free(key);
	if (!*known)
		*known = regex_compile(shared->storage, pattern, flags, error);
	return *known;
}

bool regex_prepare(struct regex *regex, enum regex_mode mode, struct error *error)
{
	static const uint32_t options[] = { PCRE2_JIT_COMPLETE, PCRE2_JIT_PARTIAL_SOFT,
					    PCRE2_JIT_PARTIAL_HARD };
	size_t size = 0;
	int code = pcre2_jit_compile(regex->code, options[mode]);
	if (code)
		return regex_fail(error, code);
	pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &size);
	return size || error_set(error, "(*NO_JIT) cannot be honoured");
}

void regex_free(struct regex *regex)
{
	pcre2_code_free(regex->code);
}

static uint32_t regex_info(const struct regex *regex, uint32_t what)
{
	uint32_t value = 0;
	pcre2_pattern_info(regex->code, what, &value);
	return value;
}

bool regex_is_anchored(const struct regex *regex)
{
	return regex_info(regex, PCRE2_INFO_ALLOPTIONS) & PCRE2_ANCHORED;
}

bool regex_looks_behind(const struct regex *regex)
{
	return regex_info(regex, PCRE2_INFO_MAXLOOKBEHIND);
}

unsigned regex_group_count(const struct regex *regex)
{
	return regex_info(regex, PCRE2_INFO_CAPTURECOUNT);
}

struct regex_scratch *regex_scratch_create(uint32_t max_steps)
{
	struct regex_scratch *scratch = heap_zalloc(1, sizeof *scratch);
	scratch->data = pcre2_match_data_create(GROUPS_KEPT, NULL);
	scratch->context = pcre2_match_context_create(NULL);
	scratch->stack = pcre2_jit_stack_create(STACK_FIRST, MAX_STACK, NULL);
	scratch->nfa = nfa_create();
	if (!scratch->data || !scratch->context || !scratch->stack) {
		regex_scratch_destroy(scratch);
		return NULL;
	}
	scratch->max_steps = max_steps;
	pcre2_jit_stack_assign(scratch->context, NULL, scratch->stack);
	return scratch;
}

void regex_scratch_destroy(struct regex_scratch *scratch)
{
	pcre2_match_data_free(scratch->data);
	pcre2_match_context_free(scratch->context);
	pcre2_jit_stack_free(scratch->stack);
	nfa_destroy(scratch->nfa);
	free(scratch);
}

enum regex_result regex_search(const struct regex *regex, struct regex_scratch *scratch,
			       struct regex_search *search)
{
	static const uint32_t modes[] = { 0, PCRE2_PARTIAL_SOFT, PCRE2_PARTIAL_HARD };
	uint32_t options = modes[search->mode] | (search->is_inside ? PCRE2_NOTBOL : 0);
	pcre2_set_match_limit(scratch->context, search->max_steps
							? min_u64(search->max_steps, scratch->max_steps)
							: scratch->max_steps);
	int groups = pcre2_jit_match(regex->code, search->subject.data, search->subject.len, search->from,
				     options, scratch->data, scratch->context);
	if (groups == PCRE2_ERROR_NOMATCH)
		return REGEX_NO;
	if (groups < 0)
		return groups == PCRE2_ERROR_PARTIAL ? REGEX_CUT_SHORT : REGEX_LIMIT;
	/* 0 means a match with more groups than are kept. */
	const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(scratch->data);
	search->start = offsets[0];
	search->end = offsets[1];
	search->group = (struct span){ 0 };
	if (groups != 1 && offsets[2] != PCRE2_UNSET)
		search->group = (struct span){ search->subject.data + offsets[2], offsets[3] - offsets[2] };
	return REGEX_MATCH;
}

enum regex_result regex_search_linear(const struct regex *regex, struct regex_scratch *scratch,
				      struct regex_search *search, int64_t *budget)
{
	return nfa_search(scratch->nfa, regex->pattern, regex->flags, search, budget);
}
