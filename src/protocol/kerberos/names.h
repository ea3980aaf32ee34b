/* The names of numbers in Kerberos messages (RFC 4120, 7.5, and RFC 3961, 8). */
#pragma once

#include "protocol/protocol.h"

extern const struct named_number kerberos_types[], kerberos_errors[], kerberos_encryptions[];
