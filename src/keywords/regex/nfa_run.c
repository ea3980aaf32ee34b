/*
 * Follows every way through a program at once, a byte at a time. Threads are kept in the order in which
 * backtracking would try them. Of two that reach the same op at the same byte, the later can do nothing that
 * the earlier cannot, and is dropped: that makes the search linear. With back-references their groups must be
 * the same too.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"
#include "keywords/regex/nfa.h"
#include "keywords/regex/nfa_program.h"

enum { SPARE_THREADS = 2048, MAX_THREADS = 5 * NFA_MAX_OPS, CACHED_STATES = 16384, STATE_WORK = 3 };
enum { AT_SUBJECT_END = -1 }; /* for an op: the thread needs bytes that have not come */

#define UNSET UINT32_MAX

struct thread {
	int32_t op;
	uint32_t origin;  /* where its attempt began */
	uint32_t wake_at; /* it has taken the bytes before this one, and goes on from there */
	uint32_t slots[NFA_SLOTS];
};

struct state {
	uint64_t round;
	int32_t op;
	uint32_t slots[NFA_SLOTS - NFA_SLOT_GROUPS];
};

struct nfa {
	struct nfa_program program;
	uint64_t rounds;
	uint64_t reached_in[NFA_MAX_OPS]; /* the last round in which a thread got to each op */
	struct state
		states[CACHED_STATES]; /* the same with back-references; what it forgets only costs time */
	struct thread threads[MAX_THREADS];
};

/* What a search shares with those of its assertions and atomic groups. */
struct machine {
	struct nfa *nfa;
	const struct regex_search *search;
	int64_t budget;
	bool compares_groups, has_met_end, is_full;
	struct thread *unused;
	struct byte_set first_bytes;
};

struct threads {
	struct thread *all;
	size_t count;
};

/* One program's run. */
struct pass {
	struct machine *machine;
	struct thread seed;
	uint32_t last_start;
	uint32_t must_end_at; /* or UNSET */
	uint32_t at;
	uint64_t round;
	size_t capacity;
	struct threads running, next, put_off;
	enum regex_result result;
	struct thread winner;
	uint32_t end;
};

static enum regex_result run_pass(struct pass *pass, int len);

static void push(struct pass *pass, struct threads *threads, const struct thread *thread)
{
	if (threads->count < pass->capacity)
		threads->all[threads->count++] = *thread;
	else
		pass->machine->is_full = true;
}

static bool is_first_with_groups(struct pass *pass, const struct thread *thread)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	const uint32_t *groups = thread->slots + NFA_SLOT_GROUPS;
	uint64_t hash = (uint64_t)thread->op;
	for (int i = 0; i < NFA_SLOTS - NFA_SLOT_GROUPS; i++)
		hash = hash_fold(hash << 32 ^ hash >> 32 ^ groups[i], golden_ratio);
	struct state *state = &pass->machine->nfa->states[hash % CACHED_STATES];
	pass->machine->budget -= STATE_WORK;
	if (state->round == pass->round && state->op == thread->op &&
	    !memcmp(state->slots, groups, sizeof state->slots))
		return false;
	*state = (struct state){ pass->round, thread->op };
	memcpy(state->slots, groups, sizeof state->slots);
	return true;
}

static bool is_first(struct pass *pass, const struct thread *thread)
{
	if (pass->machine->compares_groups)
		return is_first_with_groups(pass, thread);
	uint64_t *round = &pass->machine->nfa->reached_in[thread->op];
	bool is_new = *round != pass->round;
	*round = pass->round;
	return is_new;
}

/* What becomes of a thread at an op. */
enum fate { GOES_ON, STOPS /* for this round, or for good */, WINS };

/* More bytes could change what the thread does. `otherwise` is its fate if none come. */
static enum fate meet_end(struct pass *pass, struct thread *thread, enum fate otherwise)
{
	pass->machine->has_met_end = true;
	if (pass->machine->search->mode != REGEX_HARD)
		return otherwise;
	thread->op = AT_SUBJECT_END;
	return WINS;
}

static enum fate take_byte(struct pass *pass, struct thread *thread, const struct nfa_op *op)
{
	const struct span subject = pass->machine->search->subject;
	if (pass->at == pass->must_end_at)
		return STOPS;
	if (pass->at == subject.len)
		return thread->origin == subject.len ? STOPS : meet_end(pass, thread, STOPS);
	uint8_t byte = subject.data[pass->at];
	if (op->code == NFA_SET ? byte_set_has(&pass->machine->nfa->program.sets[op->value], byte)
				: op->value == (op->ignores_case ? ascii_lower(byte) : byte)) {
		thread->op++;
		push(pass, &pass->next, thread);
	}
	return STOPS;
}

static enum fate skip_to(struct pass *pass, struct thread *thread, uint32_t end)
{
	if (end == pass->at)
		return GOES_ON;
	thread->wake_at = end;
	push(pass, &pass->next, thread);
	return STOPS;
}

static enum fate take_reference(struct pass *pass, struct thread *thread, const struct nfa_op *op)
{
	const struct span subject = pass->machine->search->subject;
	uint32_t from = thread->slots[op->value], to = thread->slots[op->value + 1], at = pass->at;
	if (to == UNSET)
		return STOPS;
	for (; from < to; from++, at++, pass->machine->budget--) {
		if (at == subject.len)
			return meet_end(pass, thread, STOPS);
		uint8_t wanted = subject.data[from], found = subject.data[at];
		if (op->ignores_case ? ascii_lower(wanted) != ascii_lower(found) : wanted != found)
			return STOPS;
	}
	thread->op++;
	return skip_to(pass, thread, at);
}

static bool assertion_holds(enum nfa_assertion assertion, const struct regex_search *search, size_t at)
{
	const uint8_t *bytes = search->subject.data;
	const size_t left = search->subject.len - at;
	switch (assertion) {
	case NFA_SUBJECT_START:
		return !at;
	case NFA_SEARCH_START:
		return at == search->from;
	case NFA_BUFFER_START:
		return !at && !search->is_inside;
	case NFA_LINE_START:
		return at ? left && bytes[at - 1] == '\n' : !search->is_inside;
	case NFA_VERY_END:
		return !left;
	case NFA_END:
		return !left || (left == 1 && bytes[at] == '\n');
	case NFA_LINE_END:
		return !left || bytes[at] == '\n';
	default:
		return ((at && nfa_is_word(bytes[at - 1])) != (left && nfa_is_word(bytes[at]))) ==
		       (assertion == NFA_WORD_EDGE);
	}
}

static enum fate check_assertion(struct pass *pass, struct thread *thread, enum nfa_assertion assertion)
{
	const struct regex_search *search = pass->machine->search;
	const bool holds = assertion_holds(assertion, search, pass->at),
		   is_at_end = pass->at == search->subject.len;
	bool may_change = assertion == NFA_END ? holds : is_at_end && assertion >= NFA_VERY_END;
	if (assertion == NFA_LINE_START)
		may_change = is_at_end && pass->at && search->subject.data[pass->at - 1] == '\n';
	thread->op++;
	enum fate fate = holds ? GOES_ON : STOPS;
	return may_change ? meet_end(pass, thread, fate) : fate;
}

static enum fate run_enclosed(struct pass *pass, struct thread *thread, const struct nfa_op *op)
{
	const bool is_behind = op->code == NFA_BEHIND;
	struct pass inner = { .machine = pass->machine,
			      .seed = *thread,
			      .last_start = pass->at,
			      .must_end_at = is_behind ? pass->at : UNSET,
			      .at = pass->at - (is_behind ? (uint32_t)min_u64(pass->at, op->value) : 0) };
	inner.seed.op++;
	inner.seed.wake_at = 0;
	enum regex_result result = run_pass(&inner, op->jump);
	if (result == REGEX_CUT_SHORT)
		return meet_end(pass, thread, STOPS);
	if ((result == REGEX_MATCH) == op->is_negated)
		return STOPS;
	if (!op->is_negated)
		memcpy(thread->slots, inner.winner.slots, sizeof thread->slots);
	thread->op += op->jump;
	return op->code == NFA_ATOMIC ? skip_to(pass, thread, inner.end) : GOES_ON;
}

static enum fate fork_thread(struct pass *pass, struct thread *thread, const struct nfa_op *op)
{
	const int32_t here = thread->op;
	thread->op = here + (op->code == NFA_FORK ? op->jump : 1);
	push(pass, &pass->put_off, thread);
	thread->op = here + (op->code == NFA_FORK ? 1 : op->jump);
	return GOES_ON;
}

static enum fate step(struct pass *pass, struct thread *thread)
{
	const struct nfa_op *op = &pass->machine->nfa->program.ops[thread->op];
	pass->machine->budget--;
	if (!is_first(pass, thread)) {
		/* As in PCRE2, a turn of a loop that took nothing is its last. */
		thread->op++;
		return op->jump < 0 ? GOES_ON : STOPS;
	}
	switch (op->code) {
	case NFA_BYTE:
	case NFA_SET:
		return take_byte(pass, thread, op);
	case NFA_REFERENCE:
		return take_reference(pass, thread, op);
	case NFA_FORK:
	case NFA_FORK_JUMPING:
		return fork_thread(pass, thread, op);
	case NFA_JUMP:
		thread->op += op->jump;
		return GOES_ON;
	case NFA_SAVE:
		thread->slots[op->value] = pass->at;
		thread->op++;
		return GOES_ON;
	case NFA_ASSERT:
		return check_assertion(pass, thread, op->value);
	case NFA_MATCH:
		return pass->must_end_at == UNSET || pass->must_end_at == pass->at ? WINS : STOPS;
	default:
		return run_enclosed(pass, thread, op);
	}
}

static bool may_go_on(const struct machine *machine)
{
	return machine->budget >= 0 && !machine->is_full;
}

/* Takes a thread and its forks as far as this byte. True if one wins, which ends all that come after it. */
static bool advance(struct pass *pass, struct thread thread)
{
	if (thread.wake_at > pass->at) {
		pass->machine->budget--;
		push(pass, &pass->next, &thread);
		return false;
	}
	for (pass->put_off.count = 0; may_go_on(pass->machine);) {
		enum fate fate = step(pass, &thread);
		if (fate == WINS) {
			pass->result = thread.op == AT_SUBJECT_END ? REGEX_CUT_SHORT : REGEX_MATCH;
			pass->winner = thread;
			pass->end = pass->at;
			return true;
		}
		if (fate == STOPS && !pass->put_off.count)
			break;
		if (fate == STOPS)
			thread = pass->put_off.all[--pass->put_off.count];
	}
	return false;
}

static void start_thread(struct pass *pass)
{
	const struct span subject = pass->machine->search->subject;
	struct thread thread = pass->seed;
	if (!thread.op) { /* the pattern itself, and no part of it */
		if (pass->at < subject.len &&
		    !byte_set_has(&pass->machine->first_bytes, subject.data[pass->at]))
			return;
		thread.origin = thread.slots[NFA_SLOT_START] = pass->at;
	}
	advance(pass, thread);
}

static void run_round(struct pass *pass)
{
	const struct threads running = pass->next;
	pass->next = (struct threads){ pass->running.all };
	pass->running = running;
	pass->round = ++pass->machine->nfa->rounds;
	pass->machine->budget--;
	for (size_t i = 0; i < running.count; i++)
		if (advance(pass, running.all[i]))
			return;
	if (!pass->result && pass->at <= pass->last_start)
		start_thread(pass);
}

/* `len` is that of its program. */
static enum regex_result run_pass(struct pass *pass, int len)
{
	struct machine *machine = pass->machine;
	struct threads *const lists[] = { &pass->running, &pass->next, &pass->put_off };
	struct thread *const unused = machine->unused;
	pass->capacity = (size_t)len + SPARE_THREADS;
	if (COUNT_OF(lists) * pass->capacity > (size_t)(machine->nfa->threads + MAX_THREADS - unused)) {
		machine->is_full = true;
		return REGEX_NO;
	}
	for (size_t i = 0; i < COUNT_OF(lists); i++, machine->unused += pass->capacity)
		lists[i]->all = machine->unused;
	for (; may_go_on(machine); pass->at++) {
		run_round(pass);
		if (pass->at == pass->must_end_at ||
		    (!pass->next.count && (pass->result || pass->at >= pass->last_start)))
			break;
	}
	machine->unused = unused;
	return pass->result;
}

/* The bytes that a match can start with, and perhaps more. Forward jumps alone reach every op that matters.
 */
static struct byte_set first_bytes_of(struct nfa *nfa)
{
	const uint64_t round = nfa->reached_in[0] = ++nfa->rounds;
	struct byte_set set = { 0 };
	for (int i = 0; i < nfa->program.count; i++) {
		const struct nfa_op *op = &nfa->program.ops[i];
		if (nfa->reached_in[i] != round)
			continue;
		if (op->code == NFA_BYTE) {
			byte_set_add(&set, (uint8_t)op->value);
		} else if (op->code == NFA_SET) {
			byte_set_merge(&set, &nfa->program.sets[op->value]);
		} else if (op->code == NFA_REFERENCE || op->code >= NFA_AHEAD ||
			   (op->code == NFA_ASSERT && op->value == NFA_END)) {
			memset(&set, UINT8_MAX, sizeof set);
		} else {
			nfa->reached_in[i + (op->code == NFA_JUMP ? op->jump : 1)] = round;
			nfa->reached_in[i + max_i64(op->jump, 0)] = round;
		}
	}
	byte_set_fold_case(&set);
	return set;
}

static void report(const struct pass *pass, struct regex_search *search)
{
	const uint32_t *group = pass->winner.slots + NFA_SLOT_GROUPS;
	search->start = pass->winner.slots[NFA_SLOT_START];
	search->end = pass->end;
	search->group = group[1] == UNSET
				? (struct span){ 0 }
				: (struct span){ search->subject.data + group[0], group[1] - group[0] };
}

/* Runs the compiled program on starts from `*first_start` on, and moves that to the start of a match. */
static enum regex_result run_program(struct machine *machine, bool is_anchored, struct regex_search *search,
				     uint32_t *first_start)
{
	struct pass pass = { .machine = machine,
			     .last_start = (uint32_t)(is_anchored ? search->from : search->subject.len),
			     .must_end_at = UNSET,
			     .at = *first_start };
	memset(pass.seed.slots, UINT8_MAX, sizeof pass.seed.slots);
	machine->first_bytes = first_bytes_of(machine->nfa);
	enum regex_result result = run_pass(&pass, machine->nfa->program.count);
	if (!may_go_on(machine))
		return REGEX_LIMIT;
	if (result == REGEX_MATCH) {
		report(&pass, search);
		*first_start = pass.winner.origin;
	}
	return !result && machine->has_met_end && search->mode == REGEX_SOFT ? REGEX_CUT_SHORT : result;
}

enum regex_result nfa_search(struct nfa *nfa, const char *pattern, unsigned flags,
			     struct regex_search *search, int64_t *budget)
{
	struct nfa_program *program = &nfa->program;
	struct machine machine = { nfa, search, *budget, .unused = nfa->threads };
	uint32_t first_start = (uint32_t)search->from;
	enum regex_result result = REGEX_LIMIT;
	if (nfa_compile(program, pattern, flags, 0, &machine.budget))
		result = run_program(&machine, flags & REGEX_ANCHORED, search, &first_start);
	/* The loose program is linear, and spares the exact one most subjects, and the start of the rest. */
	if (program->is_loose && (result == REGEX_MATCH || result == REGEX_CUT_SHORT)) {
		machine.compares_groups = true;
		machine.has_met_end &= first_start > search->from;
		bool is_exact = program->referenced &&
				nfa_compile(program, pattern, flags, program->referenced, &machine.budget);
		if (is_exact)
			result = run_program(&machine, flags & REGEX_ANCHORED, search, &first_start);
		else if (result == REGEX_MATCH)
			result = REGEX_LIMIT;
	}
	*budget = machine.budget;
	return result;
}

struct nfa *nfa_create(void)
{
	return heap_zalloc(1, sizeof(struct nfa));
}

void nfa_destroy(struct nfa *nfa)
{
	free(nfa);
}
