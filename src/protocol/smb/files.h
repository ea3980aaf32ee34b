/*
 * The bytes of an open file, by their offsets. Those that come out of order are inspected at once, as a file
 * of their own, since they are forwarded. They are also held, to take their place when the bytes before them
 * come.
 */
#pragma once

#include "protocol/smb/smb.h"

/* An open file or pipe. */
struct smb_handle {
	struct id_entry entry;
	struct kept name;
	bool wide_name;
	struct file contents;
	struct message message; /* a file's bytes in one direction, in order */
	struct unordered *unordered;
	struct rpc *pipe;
};

void smb_file_write(struct parse *parse, struct smb_handle *handle, uint64_t position, struct span bytes);
void smb_file_end(struct parse *parse, struct smb_handle *handle);

bool smb_give_text(struct parse *parse, struct smb_text text, struct span *value);
field_get_fn smb_version_get;
