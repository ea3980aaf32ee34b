/* Flows whose two sides do not speak the same protocol. Suricata's names for these events begin `applayer_`.
 */
#pragma once

#include "protocol/protocol.h"

enum detection_event {
	DETECTION_MISMATCH,
	DETECTION_ONE_DIRECTION,
	/* Never raised; docs/compatibility.md says why. */
	DETECTION_WRONG_DIRECTION,
	DETECTION_SKIPPED,
	DETECTION_NO_TLS,
	DETECTION_UNEXPECTED,
	DETECTION_EVENTS
};

extern const char *const detection_events[DETECTION_EVENTS];

/*
 * Probes a direction's first bytes, in a flow that the other direction gave its protocol. Returns the event,
 * or DETECTION_EVENTS if they agree. `other` gets the protocol that these bytes are in, if any.
 */
enum detection_event mismatch_find(const struct parse *parse, struct span bytes, uint8_t *other);
