/* What the functions that turn Suricata's keys into weir's settings share. */
#pragma once

#include "control/config/config.h"
#include "control/config/suricata/tree.h"

struct translation {
	struct config *config;
	struct key *root;
	const char *capture_section; /* such as "af-packet", if a flag chose one */
	const char **interfaces;     /* the only ones of that section to use, if any are named */
	size_t interface_count;
	bool reads_capture;
	struct error *error;

	/* What that section gives beside settings. The caller frees the arrays; the configuration owns the
	 * text. */
	const char **ports; /* in pairs, unless `copy_mode` is empty */
	size_t port_count;
	const char *copy_mode;
	const char *filter;
	const char **eal;
	size_t eal_count;
};

/*
 * Gives a setting the value that `key` stands for. A file that names the setting itself wins over a file
 * that implies it, and then the key has no effect.
 */
bool translation_set(struct translation *translation, struct key *key, const char *setting,
		     const char *value);
/* The same with the value of the key at `path`, if there is one. */
bool translation_copy(struct translation *translation, struct key *parent, const char *path,
		      const char *setting);
/* Returns false. */
__attribute__((format(printf, 3, 4))) bool translation_refuse(struct translation *translation,
							      const struct key *key, const char *format, ...);
