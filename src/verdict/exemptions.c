#include "verdict/exemptions.h"

bool exemptions_cover(const struct exemptions *exemptions, const struct packet *packet, uint32_t sid)
{
	for (unsigned i = 0; exemptions && packet && packet->ip_version && i < exemptions->count; i++) {
		const struct exemption *each = &exemptions->items[i];
		if ((!each->sid || each->sid == sid) && packet->time_us < each->until_us &&
		    (each->address == packet_source(packet) || each->address == packet_destination(packet)))
			return true;
	}
	return false;
}
