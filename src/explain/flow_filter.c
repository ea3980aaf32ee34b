/* The argument of --flow: `all`, or addresses and ports such as `10.0.0.1:40000,80`. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "explain/story.h"

static bool add_port(struct flow_filter *filter, const char *text)
{
	int64_t port;
	if (filter->port_count == COUNT_OF(filter->ports) ||
	    !syntax_number(text, 1, UINT16_MAX, &port, &(struct error){ 0 }))
		return false;
	filter->ports[filter->port_count++] = (uint16_t)port;
	return true;
}

static bool add_address(struct flow_filter *filter, const char *text)
{
	uint8_t wire[sizeof(struct in6_addr)];
	const bool is_v6 = strchr(text, ':');
	if (filter->address_count == COUNT_OF(filter->addresses) ||
	    inet_pton(is_v6 ? AF_INET6 : AF_INET, text, wire) != 1)
		return false;
	filter->addresses[filter->address_count++] = address_load(wire, is_v6 ? 6 : 4);
	return true;
}

static bool add_word(struct flow_filter *filter, char *word)
{
	char *colon = strrchr(word, ':');
	if (syntax_is(word, "all") || add_address(filter, word))
		return true;
	if (!colon)
		return add_port(filter, word);
	*colon = '\0';
	if (*word == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		word++;
	}
	return add_address(filter, word) && add_port(filter, colon + 1);
}

bool flow_filter_parse(const char *text, struct flow_filter *filter, struct error *error)
{
	char *copy = heap_string(text), *rest = copy;
	bool good = true;
	for (char *word; good && (word = strsep(&rest, ", "));)
		good = !*word || add_word(filter, word);
	free(copy);
	return good || error_set(error,
				 "--flow %s: expected `all`, or up to two addresses and two ports, as in "
				 "10.0.0.1:40000,80",
				 text);
}

bool flow_filter_takes(const struct flow_filter *filter, const struct story *story)
{
	for (unsigned i = 0; i < filter->address_count; i++)
		if (story->address[0] != filter->addresses[i] && story->address[1] != filter->addresses[i])
			return false;
	for (unsigned i = 0; i < filter->port_count; i++)
		if (story->port[0] != filter->ports[i] && story->port[1] != filter->ports[i])
			return false;
	return true;
}
