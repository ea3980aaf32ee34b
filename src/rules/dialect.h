/* Telling which engine a file was written for. Where nothing says otherwise, it is Suricata. */
#pragma once

#include "base/dictionary.h"
#include "protocol/protocol.h"

/* The dialect that a file's rules are written in. */
enum dialect dialect_recognise(const struct dictionary *index, struct span text);
