/* `pcre`, and Snort 3's `regex`. On a buffer that is still open, partial matching says whether to wait. */
#include <stdlib.h>

#include "base/heap.h"
#include "keywords/builder.h"
#include "keywords/regex/pattern.h"
#include "keywords/regex/regex.h"
#include "mspm/search.h"

/* An anchored search rarely reads far, so it is charged this share of its subject. */
enum { SEARCH_WORK = 64, ANCHORED_WORK_SHARE = 32 };
enum { MIN_STEPS = 1000 };	      /* from each start */
enum { EXHAUSTION_WORK = 64 * 1024 }; /* of backtracking until it runs out */

struct pcre {
	struct regex *regex;
	struct regex *at_lead; /* the same, anchored */
	struct regex *tail;    /* what must follow a `.*`, or NULL */
	struct span lead; /* what every match starts with, or empty. If not, `at_lead` is tried only there */
	const char *pattern;
	unsigned flags;
	bool negated, relative, anchored;
	bool needs_start; /* no view but one of the buffer's start will do */
	bool leads;	  /* a later option counts from where it ends */
	bool looks_at_end;
	bool floats;	   /* a match is one from any cursor before it, and from no other */
	bool has_literals; /* so a match that lies wholly in later bytes brings the rule back by itself */
	enum regex_mode modes[VIEW_PAUSED + 1]; /* by enum view_end */
};

/* `a.*b` reads to the end for each `a`. One search for `b` spares that. */
static bool lacks_tail(const struct pcre *pcre, const struct run *run, struct regex_search search)
{
	search.mode = REGEX_WHOLE;
	return pcre->tail && regex_search(pcre->tail, run->match->worker->regex, &search) == REGEX_NO;
}

/* PCRE2 crawls from one place to the next when it may report a partial match. */
static enum regex_result search_at_leads(const struct pcre *pcre, struct regex_scratch *scratch,
					 struct regex_search *search)
{
	enum regex_result best = REGEX_NO;
	for (const uint8_t *at; (at = search_literal((struct span){ search->subject.data + search->from,
								    search->subject.len - search->from },
						     pcre->lead, pcre->flags & REGEX_NOCASE));
	     search->from++) {
		search->from = (size_t)(at - search->subject.data);
		enum regex_result result = regex_search(pcre->at_lead, scratch, search);
		if (result > REGEX_CUT_SHORT || (result == REGEX_CUT_SHORT && search->mode == REGEX_HARD))
			return result;
		best = result ? result : best;
	}
	return best;
}

static enum regex_result backtrack(const struct pcre *pcre, const struct run *run,
				   struct regex_search *search)
{
	struct regex_scratch *scratch = run->match->worker->regex;
	const size_t from = search->from;
	enum regex_result result = pcre->lead.len ? search_at_leads(pcre, scratch, search)
						  : regex_search(pcre->regex, scratch, search);
	search->from = from;
	return result;
}

/* Backtracking gets all its steps only if nothing else decides. */
static NEVER_INLINE enum regex_result decide_slowly(const struct pcre *pcre, struct run *run,
						    struct regex_search *search)
{
	const int64_t budget = run->budget;
	enum regex_result result =
		regex_search_linear(pcre->regex, run->match->worker->regex, search, &run->budget);
	if (result != REGEX_LIMIT)
		return result;
	run->budget = budget / 2 - EXHAUSTION_WORK;
	search->max_steps = 0;
	return run->budget < 0 ? REGEX_LIMIT : backtrack(pcre, run, search);
}

static enum regex_result decide(const struct pcre *pcre, struct run *run, struct regex_search *search)
{
	/* Once backtracking has run out, this option's other searches in the buffer most likely would too. */
	if (LIKELY(!run->step->has_run_out)) {
		/* PCRE2 counts its steps afresh from each start, so they share the work. */
		const int64_t starts = pcre->anchored ? 1 : (int64_t)(search->subject.len - search->from) + 1;
		search->max_steps = (uint64_t)max_i64(MIN_STEPS, run->budget / starts);
		enum regex_result result = backtrack(pcre, run, search);
		if (LIKELY(result != REGEX_LIMIT))
			return result;
		run->step->has_run_out = true;
		run->budget -= min_i64(EXHAUSTION_WORK, run->budget / 2);
	}
	return decide_slowly(pcre, run, search);
}

static enum regex_result pcre_search(const struct pcre *pcre, struct run *run, int64_t *end)
{
	struct step *step = run->step;
	int64_t wanted = pcre->relative ? run->at : 0;
	int64_t start = max_i64(wanted, run_start(run));
	int64_t from = step->resumed ? step->tried_to : start;
	if (from > run_end(run) || (step->resumed && pcre->anchored) || (start > wanted && pcre->needs_start))
		return REGEX_NO;

	struct regex_search search = { run_bytes(run, start, run_end(run)), from - start, start > wanted,
				       pcre->modes[run->view->end] };
	enum regex_result result =
		lacks_tail(pcre, run, search) ? REGEX_CUT_SHORT : decide(pcre, run, &search);
	*end = result == REGEX_MATCH ? start + (int64_t)search.end : run_end(run);
	run->budget -= SEARCH_WORK +
		       (*end - from) / (pcre->anchored && result != REGEX_MATCH ? ANCHORED_WORK_SHARE : 1);
	step->tried_to = start + (int64_t)search.start + 1;
	/* PCRE2 reports no partial match unless it has read a byte. */
	return result == REGEX_NO && from == run_end(run) ? REGEX_CUT_SHORT : result;
}

/* Leaves in the step the cursors from which the option is now known to fail. */
static void note_tried(const struct pcre *pcre, const struct run *run, enum regex_result result)
{
	struct step *step = run->step;
	bool fails = (result == REGEX_MATCH) == pcre->negated;
	step->tried_from = fails ? step->at : UNBOUNDED;
	if (fails && !pcre->negated)
		step->tried_to = UNBOUNDED;
}

static bool pcre_test(const void *data, struct run *run)
{
	const struct pcre *pcre = data;
	struct step *step = run->step;
	int64_t end = 0;
	/* Else each place of a content before it would cost a search of the whole rest. */
	if (pcre->floats && !step->resumed && run->at >= step->tried_from && run->at < step->tried_to)
		return false;
	const bool is_allowed = !run->match->may_search || run->match->may_search(run->match);
	enum regex_result result = is_allowed ? pcre_search(pcre, run, &end) : REGEX_LIMIT;
	if (result == REGEX_LIMIT) {
		run->budget = -1;
		return false;
	}
	if (pcre->floats)
		note_tried(pcre, run, result);
	if (pcre->negated && result == REGEX_MATCH)
		return pcre->looks_at_end && run->view->end == VIEW_PAUSED ? run_starved(run) : false;
	if (pcre->negated)
		return (result == REGEX_NO && pcre->anchored) || run_holds_so_far(run);
	if (result != REGEX_MATCH)
		return result == REGEX_NO && (pcre->anchored || pcre->has_literals) ? false
										    : run_starved(run);
	/* More bytes could move the match's end, and the options after it along. */
	if (pcre->leads && run->view->end == VIEW_PAUSED)
		run_starved(run);
	run->at = end;
	return true;
}

static void literals_list(struct pcre *pcre, const struct pattern_facts *facts, struct survey *survey)
{
	for (size_t i = 0; i < facts->literal_count; i++) {
		const struct pattern_literal *run = &facts->literals[i];
		struct span bytes = { pool_copy(survey->builder->pool, run->bytes, run->len), run->len };
		struct literal *literal = survey_literal(survey, bytes, facts->may_ignore_case);
		if (literal && run->at_start && !pcre->relative)
			literal->last = 0;
		pcre->has_literals |= literal != NULL;
	}
}

/* Partial matching is slower, and doubles the machine code, so it is used only where its answer matters. */
static bool modes_prepare(struct pcre *pcre, bool is_stream, struct error *error)
{
	bool cut_matters = pcre->anchored || pcre->has_literals;
	if (is_stream) {
		pcre->modes[VIEW_PAUSED] = cut_matters && !pcre->negated ? REGEX_SOFT : REGEX_WHOLE;
		pcre->modes[VIEW_OPEN] = cut_matters ? REGEX_SOFT : REGEX_WHOLE;
		if (pcre->looks_at_end)
			pcre->modes[VIEW_OPEN] = REGEX_HARD;
	}
	for (size_t i = 0; i < COUNT_OF(pcre->modes); i++)
		if (!regex_prepare(pcre->at_lead ? pcre->at_lead : pcre->regex, pcre->modes[i], error))
			return error_prefix(error, "pcre: ");
	return true;
}

static bool tail_prepare(struct pcre *pcre, struct span tail, struct builder *builder)
{
	char *text = heap_zalloc(tail.len + 1, 1);
	pcre->tail =
		regex_intern(builder->shared, memcpy(text, tail.data, tail.len), pcre->flags, builder->error);
	free(text);
	return pcre->tail && regex_prepare(pcre->tail, REGEX_WHOLE, builder->error);
}

static bool lead_prepare(struct pcre *pcre, const struct pattern_literal *lead, struct builder *builder)
{
	pcre->lead = (struct span){ pool_copy(builder->pool, lead->bytes, lead->len), lead->len };
	pcre->at_lead =
		regex_intern(builder->shared, pcre->pattern, pcre->flags | REGEX_ANCHORED, builder->error);
	return pcre->at_lead;
}

static bool pcre_survey(struct draft *draft, struct survey *survey)
{
	struct pcre *pcre = draft->data;
	struct pattern_facts facts;
	pattern_study(pcre->pattern, pcre->flags, &facts);
	pcre->anchored = regex_is_anchored(pcre->regex);
	pcre->needs_start = pcre->flags & REGEX_ANCHORED || span_starts(span_of(pcre->pattern), SPAN("\\A"));
	pcre->leads = survey->cursor_is_read && !pcre->negated;
	pcre->looks_at_end = facts.looks_at_end || pcre->leads;
	pcre->floats = pcre->relative && !pcre->anchored && !facts.from_start &&
		       !regex_looks_behind(pcre->regex) && !strstr(pcre->pattern, "(*") &&
		       !strstr(pcre->pattern, "\\K");
	draft->extent = (int64_t)facts.extent;
	draft->traits |= OPTION_REPEATS;
	if (facts.from_start && !pcre->relative)
		draft->traits |= OPTION_FROM_START;
	if (pcre->looks_at_end || pcre->negated)
		draft->traits |= OPTION_END_SENSITIVE;
	if (!pcre->negated)
		literals_list(pcre, &facts, survey);
	bool searches_far = survey->source->is_stream && !pcre->negated && !pcre->anchored;
	if (searches_far && facts.tail.len && !tail_prepare(pcre, facts.tail, survey->builder))
		return false;
	/* Half a lead at the end needs no waiting for, since its rest brings the rule back. */
	if (searches_far && facts.lead.len && pcre->has_literals &&
	    !lead_prepare(pcre, &facts.lead, survey->builder))
		return false;
	return modes_prepare(pcre, survey->source->is_stream, survey->builder->error);
}

/* `source` becomes the buffer that a flag names, if one does. */
static bool flag_parse(struct builder *builder, struct pcre *pcre, char letter, const struct source **source)
{
	static const char letters[] = REGEX_FLAG_LETTERS;
	enum dialect dialect = builder->rule->dialect;
	int field = -1;
	if (strchr(letters, letter))
		pcre->flags |= 1 << (strchr(letters, letter) - letters);
	else if (letter == 'R')
		pcre->relative = true;
	else if (letter == 'B' && dialect != DIALECT_SNORT3)
		*source = dialect == DIALECT_SNORT2 ? builder_payload(builder) : *source;
	else if (letter == 'O' || is_blank(letter))
		return true; /* O lifts a limit that is far below weir's */
	else if ((field = field_of_pcre_flag(dialect, letter)) < 0)
		return REFUSE(builder, "unknown flag `%c`", letter);
	if (letter == 'Q')
		field_narrow_to_response(builder);
	return field < 0 || (*source = field_source(builder, field, NULL));
}

/* Suricata's "/(a)(b)/, flow:x, pkt:y" names captures for the log. They do not bear on matching. */
static char *captures_cut(char *text)
{
	for (char *comma = text; (comma = strchr(comma, ',')); comma++) {
		struct span rest = span_trim(span_of(comma + 1));
		bool is_capture = span_starts(rest, SPAN("flow:")) || span_starts(rest, SPAN("pkt:"));
		*comma = '\0';
		const char *slash = strrchr(text, '/');
		if (is_capture && slash && slash != strchr(text, '/') && slash[-1] != '\\')
			break;
		*comma = ',';
	}
	return syntax_unquote(syntax_trim(text));
}

/* Splits "/pattern/flags", or Snort's "m,pattern,flags". Returns the flags. */
static char *pattern_cut(char **text, enum dialect dialect)
{
	/* Suricata skips whatever precedes the first slash. More than a `^` means that the real one is
	 * missing. */
	*text += strspn(*text, "^" BLANKS);
	char *open = **text == 'm' && dialect != DIALECT_SURICATA ? *text + 1 : *text;
	char *close = *open && (open > *text || *open == '/') ? strrchr(open + 1, *open) : NULL;
	if (!close)
		return NULL;
	*close = '\0';
	*text = open + 1;
	return close + 1;
}

static bool pcre_add(struct builder *builder, struct pcre *pcre, const char *pattern, const char *flags)
{
	const struct source *source = NULL;
	for (; *flags; flags++)
		if (!flag_parse(builder, pcre, *flags, &source))
			return false;
	pcre->pattern = pool_string(builder->pool, pattern);
	pcre->regex = regex_intern(builder->shared, pattern, pcre->flags, builder->error);
	if (!pcre->regex)
		return false;
	unsigned traits =
		(pcre->relative ? OPTION_RELATIVE : 0) | (pcre->negated ? 0 : OPTION_MOVES | OPTION_SEARCHES);
	struct draft *draft =
		source && source != builder->selected
			? builder_option_in(builder, builder_chain(builder, source), pcre_test, pcre, traits)
			: builder_option(builder, pcre_test, pcre, traits);
	draft->survey = pcre_survey;
	return true;
}

static bool pcre_parse(struct builder *builder, char *value)
{
	struct pcre *pcre = BUILDER_NEW(builder, struct pcre);
	pcre->negated = syntax_negated(&value);
	char *pattern = captures_cut(syntax_unquote(value));
	pcre->negated |= syntax_negated(&pattern);
	const char *flags = pattern_cut(&pattern, builder->rule->dialect);
	return flags ? pcre_add(builder, pcre, pattern, flags)
		     : REFUSE(builder, "it must read \"/pattern/flags\"");
}

static bool regex_parse(struct builder *builder, char *value)
{
	static const unsigned flags[] = { REGEX_NOCASE, REGEX_DOT_ALL, REGEX_MULTILINE, 0, 0 };
	struct pcre *pcre = BUILDER_NEW(builder, struct pcre);
	char *pattern = value + 1, *rest = strrchr(value, '"');
	if (*value != '"' || rest == value)
		return REFUSE(builder, "the pattern must be in quotes");
	*rest++ = '\0';
	for (const char *word; (word = syntax_next(&rest, ","));) {
		int choice = syntax_choice(word, "nocase dotall multiline relative fast_pattern");
		if (choice < 0)
			return REFUSE(builder, "unknown modifier `%.40s`", word);
		pcre->flags |= flags[choice];
		pcre->relative |= syntax_is(word, "relative");
	}
	const char *letters = *pattern == '/' ? pattern_cut(&pattern, DIALECT_SNORT3) : NULL;
	return pcre_add(builder, pcre, pattern, letters ? letters : "");
}

const struct keyword pcre_keywords[] = {
	{ "pcre", IN_ALL, TAKES_VALUE, pcre_parse,
	  "a regular expression, with the flags `ismxAEGRO` and those of buffers" },
	{ "regex", IN_SNORT3, TAKES_VALUE, regex_parse, "the same, with modifiers after commas" },
	{ 0 },
};
