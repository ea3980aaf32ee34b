#include "protocol/choice.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"

unsigned protocol_by_name(struct span name)
{
	for (unsigned service = 1; service < protocol_count; service++)
		if (span_equal_nocase(name, span_of(protocols[service]->name)))
			return service;
	return 0;
}

static bool read_name(const char *name, unsigned *service, struct error *error)
{
	*service = protocol_by_name(span_of(name));
	return *service || error_set(error, "there is no protocol `%s`", name);
}

static bool read_off(struct protocol_choice *choice, char *word, struct error *error)
{
	unsigned service;
	if (!read_name(strsep(&word, "/"), &service, error))
		return false;
	if (word && !syntax_is(word, "tcp udp"))
		return error_set(error, "expected /tcp or /udp, not /%s", word);
	choice->off_on_tcp |= !word || syntax_is(word, "tcp") ? BIT(service) : 0;
	choice->off_on_udp |= !word || syntax_is(word, "udp") ? BIT(service) : 0;
	return true;
}

static bool read_ports(struct protocol_choice *choice, char *word, struct error *error)
{
	unsigned service;
	int64_t first, last;
	if (!read_name(strsep(&word, "="), &service, error))
		return false;
	if (!word)
		return error_set(error, "expected NAME=PORT or NAME=FIRST-LAST");
	if (!syntax_number(strsep(&word, "-:"), 1, UINT16_MAX, &first, error))
		return false;
	last = first;
	if (word && !syntax_number(word, first, UINT16_MAX, &last, error))
		return false;
	const uint16_t usual = protocols[service]->port;
	if (!usual || (first == usual && last == usual))
		return true;
	if (choice->port_count == MAX_FURTHER_PORTS)
		return error_set(error, "there are more than %d", MAX_FURTHER_PORTS);
	choice->ports[choice->port_count++] = (struct further_ports){ first, last, service };
	return true;
}

static bool read_words(struct protocol_choice *choice, const char *text,
		       bool (*read)(struct protocol_choice *, char *, struct error *), struct error *error)
{
	char *copy = heap_string(text), *rest = copy;
	bool good = true;
	for (char *word; good && (word = strsep(&rest, BLANKS ",[]"));)
		good = !*word || read(choice, word, error);
	free(copy);
	return good;
}

bool protocol_choice_read(struct protocol_choice *choice, const struct settings *settings,
			  struct error *error)
{
	*choice = (struct protocol_choice){ 0 };
	if (!read_words(choice, settings->protocols_off, read_off, error))
		return error_prefix(error, "protocols.disable: ");
	return read_words(choice, settings->protocol_ports, read_ports, error) ||
	       error_prefix(error, "protocols.ports: ");
}

uint64_t protocol_choice_off(const struct protocol_choice *choice)
{
	uint64_t off = 0;
	for (unsigned service = 1; service < protocol_count; service++) {
		unsigned refused = (choice->off_on_tcp & BIT(service) ? ON_TCP : 0) |
				   (choice->off_on_udp & BIT(service) ? ON_UDP : 0);
		off |= refused && !(protocols[service]->transports & ~refused) ? BIT(service) : 0;
	}
	return off;
}

enum probe protocol_choice_probe(const struct protocol_choice *choice, const struct parse *parse,
				 struct span bytes, uint8_t *service)
{
	const bool is_tcp = parse->ip_proto == IPPROTO_TCP;
	const uint64_t off = is_tcp ? choice->off_on_tcp : choice->off_on_udp;
	enum probe result = PROBE_NO;
	for (unsigned i = 0; i < 2 * choice->port_count; i++) {
		const struct further_ports *ports = &choice->ports[i / 2];
		const struct protocol *protocol = protocols[ports->service];
		const unsigned end = !(i % 2);
		if (parse->port[end] < ports->first || parse->port[end] > ports->last ||
		    off & BIT(ports->service) || !(protocol->transports & (is_tcp ? ON_TCP : ON_UDP)))
			continue;
		struct parse as_usual = *parse;
		as_usual.port[end] = protocol->port;
		enum probe answer = protocol->probe(&as_usual, bytes);
		if (answer == PROBE_YES || answer == PROBE_REVERSED) {
			*service = ports->service;
			return answer;
		}
		result = answer == PROBE_MORE ? answer : result;
	}
	return result;
}
