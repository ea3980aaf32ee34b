/* What logs say of a file: the `fileinfo` event, and `files` in alerts. */
#pragma once

#include "protocol/file.h"
#include "protocol/record/record.h"

enum { DIGEST_MD5 = 1, DIGEST_SHA1 = 2, DIGEST_SHA256 = 4 };

/* Begins the digests that the logs ask for. Without memory the file has none. */
void file_digests_begin(struct parse *parse, struct file *file);
void file_digests_add(struct file_digests *digests, struct span bytes);

/* Adds the message's file as an object, unless it has none or that has no name. Returns whether it did. */
bool file_describe(struct parse *parse, struct message *message, const char *key, struct record *record);
