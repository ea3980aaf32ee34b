/* The layout of SMB 2 commands (MS-SMB2 2.2). */
#pragma once

#include "protocol/smb/smb.h"

enum { SMB2_AT_STATUS = 8, SMB2_AT_COMMAND = 12, SMB2_AT_NEXT = 20, SMB2_AT_ID = 24, SMB2_AT_TREE = 36 };
enum { SMB2_AT_SESSION = 40, SMB2_HEADER_LEN = 64, SMB2_FLAG_RELATED = 0x04, SMB2_SHARE_OF_PIPES = 2 };

enum smb2_command {
	SMB2_NEGOTIATE = 0,
	SMB2_SESSION_SETUP = 1,
	SMB2_TREE_CONNECT = 3,
	SMB2_TREE_DISCONNECT = 4,
	SMB2_CREATE = 5,
	SMB2_CLOSE = 6,
	SMB2_READ = 8,
	SMB2_WRITE = 9,
	SMB2_IOCTL = 11,
	SMB2_CANCEL = 12,
	SMB2_GET_INFO = 16,
	SMB2_SET_INFO = 17,
};

/* The volatile half of a file id, which is what servers look up. */
static inline uint64_t smb2_file_at(const uint8_t *body, size_t offset)
{
	return load_le64(body + offset + 8);
}

static inline bool smb2_is_related(struct span message)
{
	return message.data[SMB2_AT_FLAGS] & SMB2_FLAG_RELATED;
}

static inline struct span smb2_buffer_at(struct span message, const uint8_t *body, size_t offset)
{
	return span_part(message, load_le16(body + offset), load_le16(body + offset + 2));
}
