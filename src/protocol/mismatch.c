#include "protocol/mismatch.h"

const char *const detection_events[DETECTION_EVENTS] = {
	[DETECTION_MISMATCH] = "APPLAYER_MISMATCH_PROTOCOL_BOTH_DIRECTIONS",
	[DETECTION_ONE_DIRECTION] = "APPLAYER_DETECT_PROTOCOL_ONLY_ONE_DIRECTION",
	[DETECTION_WRONG_DIRECTION] = "APPLAYER_WRONG_DIRECTION_FIRST_DATA",
	[DETECTION_SKIPPED] = "APPLAYER_PROTO_DETECTION_SKIPPED",
	[DETECTION_NO_TLS] = "APPLAYER_NO_TLS_AFTER_STARTTLS",
	[DETECTION_UNEXPECTED] = "APPLAYER_UNEXPECTED_PROTOCOL",
};

enum detection_event mismatch_find(const struct parse *parse, struct span bytes, uint8_t *other)
{
	const struct protocol *protocol = protocols[parse->service];
	struct parse probing = *parse;

	probing.state = NULL;
	bytes.len = min_u64(bytes.len, MAX_PROBE_BYTES);
	*other = 0;
	if (parse->midstream || !protocol->probe || protocol->probe(&probing, bytes) != PROBE_NO)
		return DETECTION_EVENTS;
	const enum probe answer = protocol_probe(&probing, bytes, other);
	if (*other == parse->service)
		*other = 0; /* on a further port */
	else if (*other)
		return DETECTION_MISMATCH;
	return answer == PROBE_NO && protocol->is_probed_both_ways ? DETECTION_ONE_DIRECTION
								   : DETECTION_EVENTS;
}
