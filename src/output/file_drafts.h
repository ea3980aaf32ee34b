/* The file store's disk: files that are still arriving, those that are kept, and the quota. For one thread.
 */
#pragma once

#include "protocol/file_contents.h"

struct file_drafts;

struct file_drafts *file_drafts_create(const struct settings *settings, struct counters *counters,
				       struct error *error);
void file_drafts_take(struct file_drafts *drafts, const struct file_piece *piece);
/* Call it often. Now and then it looks whether the operator has made room, and forgets abandoned files. */
void file_drafts_tend(struct file_drafts *drafts);
void file_drafts_destroy(struct file_drafts *drafts);
