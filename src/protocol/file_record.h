/* What logs say of a file: the `fileinfo` event, and `files` in alerts. */
#pragma once

#include "protocol/file.h"
#include "protocol/record/record.h"

/* Adds the message's file as an object, unless it has none or that has no name. Returns whether it did. */
bool file_describe(struct parse *parse, struct message *message, const char *key, struct record *record);
