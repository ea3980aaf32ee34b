/* A two-port NIC behind `struct flow_calls`. It keeps the items and actions that it is given, and runs frames
 * through them. */
#pragma once

#include "offload/card.h"

enum { NIC_FIRST_ID = 5, NIC_PROXY_ID = 9, NIC_HAIRPIN_QUEUE = 1 };

struct nic_model {
	const char *driver;
	unsigned forwards; /* bits of enum fate */
	bool no_validate, no_jump, no_count, no_age, no_tcp_flags;
	bool ignores_ipv6_prefixes; /* as the flow director of ice does */
	bool like_ntnic; /* group 0 catches all misses, and alone is counted; a group's rules match the same
			    fields */
};

struct nic_faults {
	int create_error, destroy_error;
	unsigned refused_ports; /* bits, by index; where `create_error` applies */
	unsigned max_flow_rules;
	unsigned delay_us; /* of each create and destroy */
};

enum nic_fate { NIC_TO_HOST, NIC_DROPPED, NIC_FORWARDED };

extern const struct flow_calls nic_calls;

void nic_reset(const struct nic_model *model);
void nic_set_faults(struct nic_faults faults);
enum nic_fate nic_receive(unsigned port, struct span frame);
/* Those that name an address; or all. */
unsigned nic_flow_rules(void);
unsigned nic_rules(void);
/* Stands still unless it is moved. */
extern _Atomic uint64_t nic_time_us;
