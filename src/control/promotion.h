/*
 * What `weirctl promote` and `rollback` have put in force, kept in a file so that it outlasts a restart. It
 * holds until the configured rule files change, and are loaded.
 */
#pragma once

#include "control/load.h"

enum { PROMOTION_DIGEST_BYTES = 32 };

/* Its spans are copies of rule files. Starts zeroed. */
struct promotion {
	uint8_t configured[PROMOTION_DIGEST_BYTES]; /* of the configured files, when it was made */
	struct span in_force, previous;		    /* the second is empty after a rollback */
	uint8_t *file;				    /* owns both, if it was read */
};

/* False if there is none. A damaged file is named, and counts as none. */
bool promotion_read(const struct options *options, struct promotion *promotion);
/* Notes the configured files as they are now, and replaces the file in one step. */
bool promotion_write(const struct options *options, struct span in_force, struct span previous,
		     const struct rule_list *datasets, struct error *error);
/* Points `source` at the promoted rules if they still hold, and says whether they do. */
bool promotion_choose(const struct options *options, struct promotion *promotion, struct rule_source *source);
/* The configured files are in force. */
void promotion_end(const struct options *options);
void promotion_fini(struct promotion *promotion);
