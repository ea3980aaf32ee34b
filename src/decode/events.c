#include "decode/events.h"

const struct packet_event_info packet_event_table[PACKET_EVENTS] = {
	{ "" },
#define PACKET_EVENT(id, layer, prefix, name, help) { layer "." name, COUNTER_event_##id },
#include "base/all_packet_events.def"
#undef PACKET_EVENT
};

unsigned packet_event_audit(enum packet_event event)
{
	return strncmp(packet_event_table[event].name, "stream.", strlen("stream.")) ? AUDIT_DECODER
										     : AUDIT_STREAM;
}
