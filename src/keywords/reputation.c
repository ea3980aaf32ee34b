/* `iprep` and `geoip`: what is known of a packet's addresses. */
#include "datasets/reputation.h"

#include <ctype.h>

#include "keywords/set_use.h"

#define SIDE_NAMES "any both src dst dest"
enum sides { SIDES_ANY, SIDES_BOTH, SIDES_SOURCE, SIDES_DESTINATION };
enum { MAX_IPREP_SCORE = 127, COUNTRY_LETTERS = 2, MAX_COUNTRIES = 256 };

typedef bool address_test_fn(const void *data, address_t address, const struct match *match);

static bool sides_hold(enum sides sides, address_test_fn *test, const void *data, const struct match *match)
{
	if (sides == SIDES_DESTINATION)
		return test(data, match->destination, match);
	const bool of_source = test(data, match->source, match);
	return sides == SIDES_SOURCE || of_source == (sides == SIDES_ANY)
		       ? of_source
		       : test(data, match->destination, match);
}

static enum sides sides_named(const char *word)
{
	return (enum sides)min_u64((uint64_t)syntax_choice(word, SIDE_NAMES), SIDES_DESTINATION);
}

struct iprep {
	struct set_use use;
	enum sides sides;
	bool wants_unlisted;
	struct range score;
};

static bool has_reputation(const void *data, address_t address, const struct match *match)
{
	const struct iprep *iprep = data;
	struct set_hit *hit = set_use_hit(&iprep->use, match);
	hit->entry = contents_find(dataset_contents(iprep->use.set), set_hit_address(hit, address), false);
	return iprep->wants_unlisted ? !hit->entry
				     : hit->entry && range_has(&iprep->score, hit->entry->reputation);
}

static bool iprep_test(const void *data, const struct match *match)
{
	return sides_hold(((const struct iprep *)data)->sides, has_reputation, data, match);
}

static bool iprep_parse(struct builder *builder, char *value)
{
	struct catalog *catalog = &builder->shared->storage->catalog;
	struct iprep *iprep = BUILDER_NEW(builder, struct iprep);
	const char *side = syntax_next(&value, ","), *category = syntax_next(&value, ",");
	const char *sign = syntax_next(&value, ","), *bound = syntax_next(&value, ",");
	if (!sign || value || !syntax_is(side, SIDE_NAMES) || !bound != syntax_is(sign, "isset isnotset"))
		return REFUSE(builder, "expected any, both, src or dst; a category; and isset, isnotset or "
				       "the like of `>, 30`");
	iprep->sides = sides_named(side);
	iprep->wants_unlisted = syntax_is(sign, "isnotset");
	int64_t score = 0;
	struct set_definition definition;
	if ((bound && !syntax_number(bound, 0, MAX_IPREP_SCORE, &score, builder->error)) ||
	    !range_compare(bound ? sign : ">=", (uint64_t)score, &iprep->score, builder->error) ||
	    !reputation_define(catalog->settings, category, builder->pool, &definition, builder->error))
		return false;
	struct dataset *set = catalog_declare(catalog, &definition, builder->error);
	if (!set || !set_use_add(builder, &iprep->use, set, definition.name))
		return false;
	iprep->use.shows_reputation = true;
	builder_address_check(builder, iprep_test, iprep);
	return true;
}

struct countries {
	const struct geoip *geoip;
	enum sides sides;
	bool is_negated;
	unsigned count;
	uint8_t codes[MAX_COUNTRIES][COUNTRY_LETTERS];
};

/* As in Suricata, an address with no country, such as a private one, fits no list, negated or not. */
static bool is_in_country(const void *data, address_t address, const struct match *match)
{
	const struct countries *countries = data;
	const struct span code = geoip_country(countries->geoip, address);
	for (unsigned i = 0; i < countries->count; i++)
		if (span_equal_nocase(code, (struct span){ countries->codes[i], COUNTRY_LETTERS }))
			return !countries->is_negated;
	return code.len && countries->is_negated;
}

static bool geoip_test(const void *data, const struct match *match)
{
	return sides_hold(((const struct countries *)data)->sides, is_in_country, data, match);
}

static bool geoip_parse(struct builder *builder, char *value)
{
	struct countries *countries = BUILDER_NEW(builder, struct countries);
	char *word = syntax_next(&value, ",");
	if (syntax_is(word, SIDE_NAMES)) {
		countries->sides = sides_named(word);
		word = syntax_next(&value, ",");
	}
	for (; word; word = syntax_next(&value, ",")) {
		countries->is_negated |= syntax_negated(&word);
		if (strlen(word) != COUNTRY_LETTERS || !isalnum((uint8_t)*word) ||
		    countries->count == MAX_COUNTRIES)
			return REFUSE(builder,
				      "expected any, both, src or dst, and then countries such as DE");
		memcpy(countries->codes[countries->count++], word, COUNTRY_LETTERS);
	}
	if (!countries->count)
		return REFUSE(builder, "it needs a country");
	countries->geoip = catalog_geoip(&builder->shared->storage->catalog, builder->error);
	builder_address_check(builder, geoip_test, countries);
	return countries->geoip;
}

const struct keyword reputation_keywords[] = {
	{ "iprep", IN_SURICATA, TAKES_VALUE, iprep_parse,
	  "an address's score in a category of `reputation-files`" },
	{ "geoip", IN_SURICATA, TAKES_VALUE, geoip_parse,
	  "an IPv4 or IPv6 address's country, by `geoip-database`" },
	{ 0 },
};
