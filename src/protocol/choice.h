/* Which protocols the operator has switched off, and the further ports that they are recognised on. */
#pragma once

#include "protocol/protocol.h"

enum { MAX_FURTHER_PORTS = 128 };

struct protocol_choice {
	uint64_t off_on_tcp, off_on_udp; /* bits of the protocol table */
	unsigned port_count;
	struct further_ports {
		uint16_t first, last;
		uint8_t service;
	} ports[MAX_FURTHER_PORTS];
};

/* From `protocols.disable` and `protocols.ports`. */
bool protocol_choice_read(struct protocol_choice *choice, const struct settings *settings,
			  struct error *error);
/* The protocols that are off wherever they could run. */
uint64_t protocol_choice_off(const struct protocol_choice *choice);
/* Offers a flow on a further port to that protocol's probe, as if it were on the usual one. */
enum probe protocol_choice_probe(const struct protocol_choice *choice, const struct parse *parse,
				 struct span bytes, uint8_t *service);
/* The protocol whose app_proto this is, or 0. */
unsigned protocol_by_name(struct span name);
