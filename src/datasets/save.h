/* Writes a dataset to the file of its `save` or `state`. */
#pragma once

#include "datasets/dataset.h"

/* The file is replaced in one step, so a crash leaves the old one or the new. Does nothing if there is none.
 */
bool dataset_save(struct dataset *set, struct error *error);
