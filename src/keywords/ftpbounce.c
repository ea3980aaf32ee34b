/* Snort's `ftpbounce`, which reads a PORT command's argument at the cursor. Suricata's is a field of FTP. */
#include "keywords/builder.h"

enum { IPV4_BYTES = 4 };

static bool bounce_test(const void *data, struct run *run)
{
	if (run->at < run_start(run))
		return false;

	const struct span text = run_bytes(run, run->at, run_end(run));
	uint32_t address = 0;
	size_t at = 0;

	for (int i = 0; i < IPV4_BYTES; i++) {
		uint8_t part = 0;

		while (at < text.len && is_blank(text.data[at]))
			at++;

		const size_t start = at;

		for (; at < text.len && (uint8_t)(text.data[at] - '0') < 10; at++)
			part = (uint8_t)(part * 10 + text.data[at] - '0');
		run->budget -= (int64_t)at;
		if (at == text.len)
			return run_starved(run);
		if (at == start || text.data[at++] != ',')
			return false;
		address = address << 8 | part;
	}
	return (ADDRESS_V4_BASE | address) != run->match->source;
}

static bool bounce_parse(struct builder *builder, char *value)
{
	return builder_option(builder, bounce_test, NULL, OPTION_RELATIVE);
}

const struct keyword bounce_keywords[] = {
	{ "ftpbounce", IN_SNORT, TAKES_NOTHING, bounce_parse,
	  "the address after the cursor, as in `PORT 10,0,0,1,4,1`, is not the sender's" },
	{ 0 },
};
