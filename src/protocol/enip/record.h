#pragma once

#include "protocol/enip/message.h"
#include "protocol/record/record.h"

extern const struct named_number enip_commands[], enip_statuses[];

/* Adds `enip.request` or `enip.response`. */
void enip_describe(const struct enip_message *enip, bool is_request, struct record *record);
