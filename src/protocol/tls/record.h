/* The parts of a record that TLS and QUIC share. They run on the output thread. */
#pragma once

#include "protocol/record/record.h"
#include "protocol/tls/hello.h"

/* `ja3` for a client's hello, and `ja3s` for a server's. */
void hello_write_ja3(struct text *out, const struct hello *hello);
void hello_write_ja4(struct text *out, const struct hello *hello);
/* An array of the protocols that it offers, unless there is none. */
void hello_write_alpns(struct text *out, const char *key, const struct hello *hello);
