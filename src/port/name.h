/* What kind of port a name stands for. */
#pragma once

#include <stdbool.h>

bool port_is_pci(const char *name);
bool port_is_interface(const char *name);
bool port_is_nfqueue(const char *name);
bool port_is_virtual(const char *name);
