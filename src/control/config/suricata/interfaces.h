/* The interfaces of Suricata's `af-packet`, `af-xdp`, `pcap` and `dpdk` sections. */
#pragma once

#include "control/config/suricata/translation.h"

bool interfaces_translate(struct translation *translation);
