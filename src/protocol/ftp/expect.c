/* A slot's tag is 0 when it is free, CLAIMED while one worker reads or writes it, and else a keyed hash. */
#include "protocol/ftp/expect.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "protocol/text.h"

enum { SETS = 4096, WAYS = 8, CLAIMED = 1 };

/* clang-format off */
const struct named_number transfer_commands[] = {
	{ "RETR", TRANSFER_RETRIEVE }, { "STOR", TRANSFER_STORE }, { "STOU", TRANSFER_STORE_UNIQUE },
	{ "APPE", TRANSFER_APPEND }, { "LIST", TRANSFER_LISTING }, { "NLST", TRANSFER_NAME_LISTING },
	{ "MLSD", TRANSFER_MACHINE_LISTING }, { 0 },
};
/* clang-format on */

/* An entry lasts an hour, but gives way to others after five minutes. */
static const uint64_t LIFETIME_US = UINT64_C(3600) * 1000 * 1000, SPARE_US = UINT64_C(3300) * 1000 * 1000;

/* Every new TCP flow looks here, so a set's tags are one cache line, apart from the bulky entries. */
struct set {
	_Alignas(64) _Atomic uint64_t tags[WAYS];
	_Atomic uint64_t due_until_us[WAYS];
};

static struct set sets[SETS];
static struct expectation entries[SETS][WAYS];
static struct hash_key key;
static _Atomic uint64_t latest_due_us; /* on most links nothing is expected, which spares the look */

__attribute__((constructor)) static void draw_key(void)
{
	hash_key_init(&key);
}

static uint64_t tag_of(const struct parse *parse, struct listener listener)
{
	address_t parts[] = { parse->address[listener.side], parse->address[!listener.side], listener.port,
			      parse->is_mirrored };
	return hash_bytes(&key, parts, sizeof parts) | BIT(63);
}

static bool claim(struct set *set, unsigned way, uint64_t tag)
{
	return tag != CLAIMED && atomic_compare_exchange_strong(&set->tags[way], &tag, CLAIMED);
}

/* WAYS if there is none. */
static unsigned find(const struct parse *parse, uint64_t tag)
{
	struct set *set = &sets[tag % SETS];
	unsigned way = 0;
	while (way < WAYS && (set->tags[way] != tag || set->due_until_us[way] < parse->time_us))
		way++;
	return way;
}

/* WAYS if there is no room. The tag is read first, so that the claim fails if another worker has been there.
 */
static unsigned claim_spare(const struct parse *parse, struct set *set)
{
	const uint64_t due_by_us[] = { parse->time_us, parse->time_us + SPARE_US };
	for (size_t pass = 0; pass < COUNT_OF(due_by_us); pass++) {
		for (unsigned way = 0; way < WAYS; way++) {
			const uint64_t tag = set->tags[way];
			if (set->due_until_us[way] <= due_by_us[pass] && claim(set, way, tag))
				return way;
		}
	}
	return WAYS;
}

void expect_put(struct parse *parse, struct listener listener, const struct expectation *expectation)
{
	uint64_t tag = tag_of(parse, listener);
	struct set *set = &sets[tag % SETS];
	unsigned way = find(parse, tag);

	if (way == WAYS || !claim(set, way, tag))
		way = claim_spare(parse, set);
	if (way == WAYS) {
		parse_meet_limit(parse, LIMIT_ftp_expectations);
		return;
	}
	const uint64_t due_us = parse->time_us + LIFETIME_US;
	for (uint64_t latest = latest_due_us;
	     latest < due_us && !atomic_compare_exchange_weak(&latest_due_us, &latest, due_us);)
		;
	entries[tag % SETS][way] = *expectation;
	set->due_until_us[way] = due_us;
	set->tags[way] = tag;
}

bool expect_has(const struct parse *parse, struct listener listener)
{
	return parse->time_us <= latest_due_us && find(parse, tag_of(parse, listener)) < WAYS;
}

bool expect_take(const struct parse *parse, struct listener listener, struct expectation *expectation)
{
	uint64_t tag = tag_of(parse, listener);
	struct set *set = &sets[tag % SETS];
	unsigned way = find(parse, tag);

	if (way == WAYS || !claim(set, way, tag))
		return false;
	*expectation = entries[tag % SETS][way];
	set->due_until_us[way] = 0;
	set->tags[way] = 0;
	return true;
}

enum transfer_kind transfer_kind_of(struct span word)
{
	const struct named_number *command = transfer_commands;

	while (command->name && !span_equal_nocase(word, text_of_string(command->name)))
		command++;
	return command->number;
}
