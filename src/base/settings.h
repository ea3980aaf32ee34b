/*
 * Every setting is one row in its folder's settings.def:
 *   NUMBER(member, "key", default, least, most, "meaning")
 *   SIZE(member, "key", default, least, most, "meaning")        bytes; users may write 64kb or 1gb
 *   FLAG(member, "key", default, "meaning")
 *   CHOICE(member, "key", "first|second", "meaning")            the index; the first is the default
 *   TEXT(member, "key", default, "meaning")
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The release whose configuration, rules and records weir follows. */
#define SURICATA_VERSION "8.0.6"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

struct settings {
#define NUMBER(member, key, preset, least, most, help) uint64_t member;
#define SIZE NUMBER
#define FLAG(member, key, preset, help) bool member;
#define CHOICE(member, key, choices, help) unsigned member;
#define TEXT(member, key, preset, help) const char *member;
#include "base/all_settings.def"
};

extern const struct settings settings_default;

enum { UNINSPECTED_AUTO, UNINSPECTED_PASS, UNINSPECTED_DROP };
enum { CHECKSUMS_ALL, CHECKSUMS_NONE };

/* A file that a setting names: in the log folder, unless `name` is absolute. `path` has PATH_MAX bytes. */
void settings_log_path(const struct settings *settings, const char *name, const char *suffix, char *path);
