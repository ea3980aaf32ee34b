/* The country of an address, from a MaxMind database. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct geoip;

struct geoip *geoip_open(const char *path, struct error *error);
void geoip_close(struct geoip *geoip);
/* The two letters of ISO 3166, or nothing. Any thread may ask. */
struct span geoip_country(const struct geoip *geoip, address_t address);
