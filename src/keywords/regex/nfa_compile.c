/* PCRE2's syntax into a program, by recursive descent. PCRE2 has accepted the pattern, so it is well formed.
 */
#include <ctype.h>
#include <stdlib.h>

#include "keywords/regex/nfa_program.h"

enum { MAX_NESTING = 64, MAX_NUMBERED = 64, ENDLESS = -1, DECIMAL = 10 };
enum { NO_AUTO_CAPTURE = REGEX_UNGREEDY << 1 };

struct compiler {
	struct nfa_program *program;
	const char *at;
	unsigned flags;
	int64_t *budget;
	uint64_t kept; /* the groups that have slots */
	uint64_t open;
	bool is_exact, is_quoting;
	unsigned groups, depth, stand_ins;
	struct span names[MAX_NUMBERED];
};

static bool take_alternatives(struct compiler *compiler, bool share_numbers);

static bool take(struct compiler *compiler, const char *text)
{
	bool is_next = strncmp(compiler->at, text, strlen(text)) == 0;
	compiler->at += is_next ? strlen(text) : 0;
	return is_next;
}

static bool insert(struct compiler *compiler, int place, struct nfa_op op)
{
	struct nfa_program *program = compiler->program;
	*compiler->budget -= 1 + program->count - place;
	if (program->count == NFA_MAX_OPS || *compiler->budget < 0)
		return false;
	memmove(&program->ops[place + 1], &program->ops[place], (size_t)(program->count - place) * sizeof op);
	program->ops[place] = op;
	program->count++;
	return true;
}

static bool emit(struct compiler *compiler, struct nfa_op op)
{
	return insert(compiler, compiler->program->count, op);
}

static bool emit_assertion(struct compiler *compiler, enum nfa_assertion assertion)
{
	return emit(compiler, (struct nfa_op){ NFA_ASSERT, .value = assertion });
}

static bool emit_set(struct compiler *compiler, const struct byte_set *set)
{
	enum { SET_WORK = 64 };
	struct nfa_program *program = compiler->program;
	if (program->set_count == NFA_MAX_SETS)
		return false;
	*compiler->budget -= SET_WORK;
	program->sets[program->set_count] = *set;
	return emit(compiler, (struct nfa_op){ NFA_SET, .value = (uint16_t)program->set_count++ });
}

static bool emit_byte(struct compiler *compiler, uint8_t byte)
{
	bool folds = compiler->flags & REGEX_NOCASE;
	return emit(compiler, (struct nfa_op){ NFA_BYTE, .ignores_case = folds,
					       .value = folds ? ascii_lower(byte) : byte });
}

static bool emit_any(struct compiler *compiler, bool takes_newline)
{
	struct byte_set set = { 0 };
	if (!takes_newline)
		byte_set_add(&set, '\n');
	byte_set_invert(&set);
	return emit_set(compiler, &set);
}

/* Makes the ops from `start` on a program of their own, which `op` runs. */
static bool enclose(struct compiler *compiler, int start, struct nfa_op op)
{
	op.jump = compiler->program->count + 2 - start;
	return emit(compiler, (struct nfa_op){ NFA_MATCH }) && insert(compiler, start, op);
}

static bool copy_ops(struct compiler *compiler, int start, int len)
{
	for (int i = 0; i < len; i++)
		if (!emit(compiler, compiler->program->ops[start + i]))
			return false;
	return true;
}

/* Repeats the ops from `start` on. */
static bool repeat(struct compiler *compiler, int start, long least, long most, bool is_lazy)
{
	struct nfa_program *program = compiler->program;
	const struct nfa_op skip = { is_lazy ? NFA_FORK_JUMPING : NFA_FORK };
	const int len = program->count - start;
	if (!most || !len) {
		program->count = start;
		return true;
	}
	if (!least && !insert(compiler, start++, skip))
		return false;
	for (long i = 1; i < least; i++)
		if (!copy_ops(compiler, start, len))
			return false;
	const int optional = program->count;
	for (long i = max_i64(least, 1); i < most; i++)
		if (!emit(compiler, skip) || !copy_ops(compiler, start, len))
			return false;
	for (int i = optional; i < program->count; i += 1 + len)
		program->ops[i].jump = program->count - i;
	if (most == ENDLESS &&
	    !emit(compiler, (struct nfa_op){ is_lazy ? NFA_FORK : NFA_FORK_JUMPING, .jump = -len }))
		return false;
	if (!least)
		program->ops[start - 1].jump = program->count - (start - 1);
	return true;
}

/* Any text, in place of what cannot be matched in one pass. */
static bool emit_stand_in(struct compiler *compiler)
{
	int start = compiler->program->count;
	compiler->stand_ins++;
	return !compiler->is_exact && emit_any(compiler, true) && repeat(compiler, start, 0, ENDLESS, true);
}

static uint16_t slot_of(const struct compiler *compiler, unsigned group)
{
	return (uint16_t)(NFA_SLOT_GROUPS + 2 * __builtin_popcountll(compiler->kept & (BIT(group) - 1)));
}

static bool emit_reference(struct compiler *compiler, long group)
{
	bool is_known = group > 0 && group < MAX_NUMBERED;
	if (!is_known || !compiler->is_exact || compiler->open & BIT(group)) {
		compiler->program->referenced |= is_known ? BIT(group) : 0;
		return emit_stand_in(compiler);
	}
	return emit(compiler, (struct nfa_op){ NFA_REFERENCE, .ignores_case = compiler->flags & REGEX_NOCASE,
					       .value = slot_of(compiler, (unsigned)group) });
}

/* It ends with a bracket or a quote, which is taken too. */
static struct span take_name(struct compiler *compiler)
{
	struct span name = { (const uint8_t *)compiler->at, strcspn(compiler->at, ")>}'") };
	compiler->at += name.len + 1;
	return name;
}

/* 0 if it is not known yet. */
static long group_named(const struct compiler *compiler, struct span name)
{
	for (unsigned group = 1; group < MAX_NUMBERED; group++)
		if (compiler->names[group].len == name.len && span_starts(compiler->names[group], name))
			return group;
	return 0;
}

/* After \g or \k. */
static bool take_reference(struct compiler *compiler, bool may_call)
{
	if (may_call && (take(compiler, "<") || take(compiler, "'"))) {
		take_name(compiler);
		return emit_stand_in(compiler);
	}
	bool has_bracket = take(compiler, "{") || take(compiler, "<") || take(compiler, "'");
	char sign = *compiler->at, *end;
	long group = strtol(compiler->at, &end, DECIMAL);
	if (end == compiler->at)
		return emit_reference(compiler, group_named(compiler, take_name(compiler)));
	compiler->at = end + has_bracket;
	return emit_reference(compiler, group + (sign == '-'   ? compiler->groups + 1
						 : sign == '+' ? compiler->groups
							       : 0));
}

static bool emit_line_break(struct compiler *compiler)
{
	const char *rest = compiler->at;
	int start = compiler->program->count;
	compiler->at = "\\r\\n|\\v";
	bool good =
		take_alternatives(compiler, false) && enclose(compiler, start, (struct nfa_op){ NFA_ATOMIC });
	compiler->at = rest;
	return good;
}

static bool take_escape(struct compiler *compiler)
{
	static const char letters[] = "AGzZbB";
	static const enum nfa_assertion assertions[] = {
		NFA_SUBJECT_START, NFA_SEARCH_START, NFA_VERY_END, NFA_END, NFA_WORD_EDGE, NFA_NO_WORD_EDGE
	};
	struct byte_set set = { 0 };
	const char first = *compiler->at;
	if (nfa_take_type(&compiler->at, &set))
		return emit_set(compiler, &set);
	if (strchr(letters, first)) {
		compiler->at++;
		return emit_assertion(compiler, assertions[strchr(letters, first) - letters]);
	}
	if (take(compiler, "N") || take(compiler, "C"))
		return emit_any(compiler, first == 'C');
	if (take(compiler, "g") || take(compiler, "k"))
		return take_reference(compiler, first == 'g');
	if (take(compiler, "K"))
		return emit(compiler, (struct nfa_op){ NFA_SAVE, .value = NFA_SLOT_START });
	if (take(compiler, "R"))
		return emit_line_break(compiler);
	if (first >= '1' && first <= '9') {
		char *end;
		long group = strtol(compiler->at, &end, DECIMAL);
		if (group < DECIMAL || first >= '8' || group <= compiler->groups) { /* any other is octal */
			compiler->at = end;
			return emit_reference(compiler, group);
		}
	}
	int byte = nfa_take_escaped_byte(&compiler->at);
	return byte != NFA_NO_BYTE && emit_byte(compiler, (uint8_t)byte);
}

/* Up to the closing bracket. Options that are set inside end there. */
static bool take_body(struct compiler *compiler, unsigned flags, bool share_numbers)
{
	unsigned outer_flags = compiler->flags;
	compiler->flags = flags;
	bool good = ++compiler->depth < MAX_NESTING && take_alternatives(compiler, share_numbers) &&
		    take(compiler, ")");
	compiler->depth--;
	compiler->flags = outer_flags;
	return good;
}

static bool take_capture(struct compiler *compiler, struct span name)
{
	unsigned group = ++compiler->groups;
	if (group < MAX_NUMBERED && name.len)
		compiler->names[group] = name;
	if (group >= MAX_NUMBERED || !(compiler->kept & BIT(group)))
		return take_body(compiler, compiler->flags, false);
	uint16_t slot = slot_of(compiler, group);
	compiler->open |= BIT(group);
	bool good = emit(compiler, (struct nfa_op){ NFA_SAVE, .value = slot }) &&
		    take_body(compiler, compiler->flags, false) &&
		    emit(compiler, (struct nfa_op){ NFA_SAVE, .value = slot + 1 });
	compiler->open &= ~BIT(group);
	return good;
}

static bool has_reference(const struct nfa_program *program, int start)
{
	while (start < program->count && program->ops[start].code != NFA_REFERENCE)
		start++;
	return start < program->count;
}

/* An assertion or an atomic group. A stand-in must only ever let more through, so it leaves some out. */
static bool take_enclosed(struct compiler *compiler, enum nfa_code code, bool is_negated)
{
	struct nfa_program *program = compiler->program;
	const int start = program->count;
	const unsigned stand_ins = compiler->stand_ins;
	if (!take_body(compiler, compiler->flags, false))
		return false;
	if (compiler->stand_ins != stand_ins && (is_negated || code != NFA_AHEAD)) {
		program->count = code == NFA_ATOMIC ? program->count : start;
		return true;
	}
	/* What a lookbehind holds has a fixed length, and no op but a reference takes two bytes. */
	uint16_t behind = code == NFA_BEHIND && has_reference(program, start)
				  ? UINT16_MAX
				  : (uint16_t)(program->count - start);
	return enclose(compiler, start, (struct nfa_op){ code, is_negated, .value = behind });
}

/* (?i-s) and (?i-s:...). */
static bool take_options(struct compiler *compiler)
{
	static const char letters[] = "ismxUn";
	static const unsigned bits[] = { REGEX_NOCASE,	 REGEX_DOT_ALL,	 REGEX_MULTILINE,
					 REGEX_EXTENDED, REGEX_UNGREEDY, NO_AUTO_CAPTURE };
	unsigned flags = compiler->flags & (take(compiler, "^") ? REGEX_UNGREEDY | REGEX_DOLLAR_AT_END : ~0U);
	for (bool clears = false; !strchr(":)", *compiler->at); compiler->at++) {
		const char *letter = strchr(letters, *compiler->at);
		if (*compiler->at == '-')
			clears = true;
		else if (!letter || (*letter == 'x' && compiler->at[1] == 'x'))
			return false;
		else
			flags = clears ? flags & ~bits[letter - letters] : flags | bits[letter - letters];
	}
	if (take(compiler, ":"))
		return take_body(compiler, flags, false);
	compiler->flags = flags;
	return take(compiler, ")");
}

/* After `(`. */
static bool take_group(struct compiler *compiler)
{
	if (*compiler->at == '*')
		return false;
	if (!take(compiler, "?"))
		return compiler->flags & NO_AUTO_CAPTURE ? take_body(compiler, compiler->flags, false)
							 : take_capture(compiler, (struct span){ 0 });
	if (take(compiler, "=") || take(compiler, "!"))
		return take_enclosed(compiler, NFA_AHEAD, compiler->at[-1] == '!');
	if (take(compiler, "<=") || take(compiler, "<!"))
		return take_enclosed(compiler, NFA_BEHIND, compiler->at[-1] == '!');
	if (take(compiler, ">"))
		return take_enclosed(compiler, NFA_ATOMIC, false);
	if (take(compiler, "|"))
		return take_body(compiler, compiler->flags, true);
	if (take(compiler, "P="))
		return emit_reference(compiler, group_named(compiler, take_name(compiler)));
	if (take(compiler, "P<") || take(compiler, "<") || take(compiler, "'"))
		return take_capture(compiler, take_name(compiler));
	if (take(compiler, "P>") || strchr("R&+", *compiler->at) ||
	    isdigit((uint8_t)compiler->at[*compiler->at == '-'])) {
		take_name(compiler);
		return emit_stand_in(compiler);
	}
	return take_options(compiler);
}

static bool take_atom(struct compiler *compiler)
{
	const unsigned flags = compiler->flags;
	const uint8_t first = (uint8_t)*compiler->at++;
	struct byte_set set = { 0 };
	switch (compiler->is_quoting ? 0 : first) {
	case '\\':
		return take_escape(compiler);
	case '(':
		return take_group(compiler);
	case '[':
		return nfa_take_class(&compiler->at, flags & REGEX_NOCASE, &set) && emit_set(compiler, &set);
	case '.':
		return emit_any(compiler, flags & REGEX_DOT_ALL);
	case '^':
		return emit_assertion(compiler, flags & REGEX_MULTILINE ? NFA_LINE_START : NFA_BUFFER_START);
	case '$':
		if (flags & REGEX_MULTILINE)
			return emit_assertion(compiler, NFA_LINE_END);
		return emit_assertion(compiler, flags & REGEX_DOLLAR_AT_END ? NFA_VERY_END : NFA_END);
	default:
		return emit_byte(compiler, first);
	}
}

static void skip_past(struct compiler *compiler, char end)
{
	compiler->at = strchrnul(compiler->at, end);
	compiler->at += *compiler->at == end;
}

/* Comments, the marks around quoted text, and blanks where they mean nothing. */
static void skip_ignored(struct compiler *compiler)
{
	enum { NEXT_LINE = 0x85 };
	for (const char *before = NULL; before != compiler->at;) {
		const bool is_extended = compiler->flags & REGEX_EXTENDED;
		before = compiler->at;
		if (take(compiler, "\\E"))
			compiler->is_quoting = false;
		else if (compiler->is_quoting || take(compiler, "\\Q"))
			compiler->is_quoting = true;
		else if (take(compiler, "(?#"))
			skip_past(compiler, ')');
		else if (is_extended && take(compiler, "#"))
			skip_past(compiler, '\n');
		else if (is_extended && (isspace((uint8_t)*before) || (uint8_t)*before == NEXT_LINE))
			compiler->at++;
	}
}

/* A brace that starts no {n}, {n,} or {n,m} is a plain byte. */
static bool take_bounds(struct compiler *compiler, long *least, long *most)
{
	const char first = *compiler->at;
	if (take(compiler, "*") || take(compiler, "+") || take(compiler, "?")) {
		*least = first == '+';
		*most = first == '?' ? 1 : ENDLESS;
		return true;
	}
	if (first != '{' || !isdigit((uint8_t)compiler->at[1]))
		return false;
	char *end;
	*least = *most = strtol(compiler->at + 1, &end, DECIMAL);
	if (*end == ',')
		*most = isdigit((uint8_t) * ++end) ? strtol(end, &end, DECIMAL) : ENDLESS;
	if (*end == '}')
		compiler->at = end + 1;
	return *end == '}';
}

static bool take_repeated_atom(struct compiler *compiler)
{
	struct nfa_program *program = compiler->program;
	const int start = program->count;
	const unsigned stand_ins = compiler->stand_ins;
	long least, most;
	if (!take_atom(compiler))
		return false;
	skip_ignored(compiler);
	if (compiler->is_quoting || !take_bounds(compiler, &least, &most))
		return true;
	skip_ignored(compiler);
	const bool is_possessive = !compiler->is_quoting && take(compiler, "+");
	const bool is_flipped = !compiler->is_quoting && !is_possessive && take(compiler, "?");
	const bool is_one_byte = program->count == start + 1 && program->ops[start].code <= NFA_SET;
	const struct nfa_op atom = program->ops[is_one_byte ? start : 0];
	if (!repeat(compiler, start, least, most,
		    !is_possessive && is_flipped != !!(compiler->flags & REGEX_UNGREEDY)))
		return false;
	if (!is_possessive || compiler->stand_ins != stand_ins)
		return true;
	if (!is_one_byte || most != ENDLESS)
		return enclose(compiler, start, (struct nfa_op){ NFA_ATOMIC });
	/* As x*(?!x), it needs no search of its own from each start. */
	return emit(compiler, atom) &&
	       enclose(compiler, program->count - 1, (struct nfa_op){ NFA_AHEAD, true });
}

static bool take_sequence(struct compiler *compiler)
{
	for (;;) {
		skip_ignored(compiler);
		if (!*compiler->at || (!compiler->is_quoting && strchr("|)", *compiler->at)))
			return true;
		if (!take_repeated_atom(compiler))
			return false;
	}
}

static bool take_alternatives(struct compiler *compiler, bool share_numbers)
{
	struct nfa_program *program = compiler->program;
	const unsigned groups_before = compiler->groups;
	unsigned groups_after = groups_before;
	int last_exit = -1; /* until the end is known, each exit's jump names the one before */
	for (;;) {
		int start = program->count;
		compiler->groups = share_numbers ? groups_before : compiler->groups;
		if (!take_sequence(compiler))
			return false;
		groups_after = (unsigned)max_u64(groups_after, compiler->groups);
		if (!take(compiler, "|"))
			break;
		if (!insert(compiler, start,
			    (struct nfa_op){ NFA_FORK, .jump = program->count + 2 - start }) ||
		    !emit(compiler, (struct nfa_op){ NFA_JUMP, .jump = last_exit }))
			return false;
		last_exit = program->count - 1;
	}
	for (int place; (place = last_exit) >= 0;) {
		last_exit = program->ops[place].jump;
		program->ops[place].jump = program->count - place;
	}
	compiler->groups = groups_after;
	return true;
}

bool nfa_compile(struct nfa_program *program, const char *pattern, unsigned flags, uint64_t referenced,
		 int64_t *budget)
{
	struct compiler compiler = {
		program, pattern, flags, budget, referenced | BIT(1), .is_exact = referenced
	};
	program->count = program->set_count = 0;
	program->referenced = 0;
	*budget -= (int64_t)strlen(pattern);
	bool good = __builtin_popcountll(compiler.kept) <= NFA_MAX_GROUPS &&
		    take_alternatives(&compiler, false) && emit(&compiler, (struct nfa_op){ NFA_MATCH });
	program->is_loose = compiler.stand_ins;
	return good;
}
