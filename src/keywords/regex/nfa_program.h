/* What nfa_compile.c makes of a pattern, and nfa_run.c follows. */
#pragma once

#include "keywords/regex/search.h"

enum { NFA_MAX_OPS = 16384, NFA_MAX_SETS = 4096, NFA_MAX_GROUPS = 8 };

struct byte_set {
	uint64_t words[4];
};

static inline bool byte_set_has(const struct byte_set *set, uint8_t byte)
{
	return set->words[byte / 64] >> byte % 64 & 1;
}

static inline void byte_set_add(struct byte_set *set, uint8_t byte)
{
	set->words[byte / 64] |= BIT(byte % 64);
}

static inline void byte_set_merge(struct byte_set *set, const struct byte_set *other)
{
	for (size_t i = 0; i < COUNT_OF(set->words); i++)
		set->words[i] |= other->words[i];
}

/* A `jump` counts from its own op, so a piece of program can be moved and copied. */
enum nfa_code {
	NFA_BYTE,	  /* takes `value` */
	NFA_SET,	  /* takes a byte of the set numbered `value` */
	NFA_REFERENCE,	  /* takes what the group in slot `value` took */
	NFA_FORK,	  /* goes on, or else jumps */
	NFA_FORK_JUMPING, /* jumps, or else goes on */
	NFA_JUMP,
	NFA_SAVE,   /* notes the position in slot `value` */
	NFA_ASSERT, /* `value` is an enum nfa_assertion */
	/* Each of these is followed by a program of its own, and jumps over it. */
	NFA_AHEAD,
	NFA_BEHIND, /* `value` bounds how far */
	NFA_ATOMIC,
	NFA_MATCH,
};

enum nfa_assertion {
	NFA_SUBJECT_START,
	NFA_SEARCH_START,
	NFA_BUFFER_START,
	NFA_LINE_START,
	NFA_VERY_END,
	NFA_END, /* or before a last newline */
	NFA_LINE_END,
	NFA_WORD_EDGE,
	NFA_NO_WORD_EDGE,
};

/* The match's start, then the start and end of the first group and of those that are referred to. */
enum { NFA_SLOT_START, NFA_SLOT_GROUPS, NFA_SLOTS = NFA_SLOT_GROUPS + 2 * NFA_MAX_GROUPS };

struct nfa_op {
	uint8_t code;
	bool is_negated, ignores_case;
	uint16_t value;
	int32_t jump;
};

struct nfa_program {
	int count, set_count;
	/*
	 * Any text stands in for each back-reference and recursion, so it may match what the pattern does
	 * not. Those groups are noted in `referenced`.
	 */
	bool is_loose;
	uint64_t referenced;
	struct nfa_op ops[NFA_MAX_OPS];
	struct byte_set sets[NFA_MAX_SETS];
};

/* With `referenced` from a loose program, it makes an exact one. False if it is too big, or cannot be done.
 */
bool nfa_compile(struct nfa_program *program, const char *pattern, unsigned flags, uint64_t referenced,
		 int64_t *budget);

/* nfa_class.c. Each takes what it reads from the front of `*text`. */

enum { NFA_NO_BYTE = -1 };

/* After a backslash: `d` and the like. False, with nothing taken, for any other escape. */
bool nfa_take_type(const char **text, struct byte_set *set);
/* After a backslash: an escape that stands for one byte, or NFA_NO_BYTE. */
int nfa_take_escaped_byte(const char **text);
/* After `[`. */
bool nfa_take_class(const char **text, bool ignores_case, struct byte_set *set);
void byte_set_fold_case(struct byte_set *set);
void byte_set_invert(struct byte_set *set);
bool nfa_is_word(uint8_t byte);
