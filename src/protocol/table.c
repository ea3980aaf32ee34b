/* The list of protocols, and recognising one by a flow's first bytes. */
#include <netinet/in.h>
#include <strings.h>

#include "protocol/worker.h"

#define PROTOCOL(name) extern const struct protocol name##_protocol;
#include "protocol/protocols.def"
#undef PROTOCOL

const struct protocol *const protocols[] = {
	NULL,
#define PROTOCOL(name) &name##_protocol,
#include "protocol/protocols.def"
#undef PROTOCOL
};

const unsigned protocol_count = COUNT_OF(protocols);

static_assert(COUNT_OF(protocols) <= MAX_PROTOCOLS, "a set of protocols is one word");

static bool has_word(const char *words, const char *word)
{
	while (words && *words) {
		size_t len = strcspn(words, " ");
		if (len == strlen(word) && !strncasecmp(words, word, len))
			return true;
		words += len + strspn(words + len, " ");
	}
	return false;
}

uint64_t protocol_named(const char *name)
{
	uint64_t services = 0;
	for (unsigned service = 1; service < protocol_count; service++)
		if (has_word(protocols[service]->rule_names, name))
			services |= BIT(service);
	return services;
}

unsigned protocol_transports(uint64_t services)
{
	unsigned transports = 0;
	for (; services; services &= services - 1)
		transports |= protocols[__builtin_ctzll(services)]->transports;
	return transports;
}

/* Unrolled for a constant transport, this calls just its probes, and directly. */
static ALWAYS_INLINE enum probe probe_on(unsigned transport, const struct parse *parse, struct span bytes,
					 uint8_t *service)
{
	const struct protocol_choice *choice = &parse->worker->choice;
	bool undecided = false;
#pragma GCC unroll 64
	for (unsigned i = 1; i < COUNT_OF(protocols); i++) {
		const struct protocol *protocol = protocols[i];
		if (!(protocol->transports & transport) || !protocol->probe)
			continue;
		enum probe answer = protocol->probe(parse, bytes);
		if (answer == PROBE_NO ||
		    (transport == ON_TCP ? choice->off_on_tcp : choice->off_on_udp) & BIT(i))
			continue;
		if (answer == PROBE_YES || answer == PROBE_REVERSED) {
			*service = (uint8_t)i;
			return answer;
		}
		undecided = true;
	}
	enum probe answer =
		choice->port_count ? protocol_choice_probe(choice, parse, bytes, service) : PROBE_NO;
	if (answer == PROBE_YES || answer == PROBE_REVERSED)
		return answer;
	undecided |= answer == PROBE_MORE;
	return undecided && transport == ON_TCP && bytes.len < MAX_PROBE_BYTES ? PROBE_MORE : PROBE_NO;
}

enum probe protocol_probe(const struct parse *parse, struct span bytes, uint8_t *service)
{
	if (!bytes.len)
		return PROBE_MORE;
	return parse->ip_proto == IPPROTO_TCP ? probe_on(ON_TCP, parse, bytes, service)
					      : probe_on(ON_UDP, parse, bytes, service);
}
