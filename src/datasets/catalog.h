/* The datasets and the GeoIP database that one list of rules uses. */
#pragma once

#include "datasets/dataset.h"
#include "datasets/geoip.h"

struct catalog {
	struct dataset **sets;
	size_t count;
	struct geoip *geoip; /* NULL until a rule needs it */

	/* While the rules load. */
	const struct settings *settings;
	const struct catalog *previous;		      /* of the rules in force, or NULL */
	void (*report)(void *user, const char *line); /* optional; told of each bad line */
	void *user;
};

/* Reads the sets of `datasets.define`. */
bool catalog_configure(struct catalog *catalog, struct error *error);
void catalog_fini(struct catalog *catalog);
struct dataset *catalog_find(const struct catalog *catalog, const char *name);
/* The set of that name. A new one is loaded, unless the rules in force have the very same. NULL on failure.
 */
struct dataset *catalog_declare(struct catalog *catalog, const struct set_definition *definition,
				struct error *error);
const struct geoip *catalog_geoip(struct catalog *catalog, struct error *error);
