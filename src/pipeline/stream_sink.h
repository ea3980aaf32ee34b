/* Where TCP reassembly delivers whatever an irregular segment unlocks. */
#pragma once

#include "pipeline/stages.h"

extern const struct stream_sink stream_to_pipeline;
