/* The content codings that weir undoes. */
#pragma once

enum coding { CODING_GZIP, CODING_DEFLATE, CODING_BROTLI, CODING_ZSTD };
