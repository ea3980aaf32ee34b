/*
 * SMB. smb.c cuts the stream into messages, smb1.c and smb2.c read each version's commands, and session.c
 * follows what those do: which shares and files are open, and where written and read bytes belong.
 */
#pragma once

#include "protocol/file.h"
#include "protocol/smb/rpc.h"

enum smb_field {
	SMB_SHARE = FILE_FIELDS + RPC_FIELDS,
	SMB_NAMED_PIPE,
	SMB_USER,
	SMB_DOMAIN,
	SMB_FIELDS,
};

enum { SMB_TREES_MOST = 16, SMB_HANDLES_MOST = 64, SMB_REQUESTS_MOST = 64 };
enum { SMB1_MARK = 0xff, SMB2_MARK = 0xfe };
enum { SMB1_AT_FLAGS = 9, SMB1_FLAG_RESPONSE = 0x80, SMB2_AT_FLAGS = 16, SMB2_FLAG_RESPONSE = 0x01 };

struct smb_text {
	struct span bytes;
	bool wide; /* UTF-16 */
};

/* A command, as far as both versions agree. */
struct smb_command {
	struct span message; /* what was kept of it, from the header that offsets count from */
	uint64_t id;	     /* pairs a response with its request */
	uint32_t tree;
};

/* A request whose response does not repeat what it was about. */
struct smb_request {
	uint64_t id, file;
	uint32_t tree;
	bool wide_name;
	struct kept name;
};

struct smb_tree {
	uint32_t id;
	bool known, pipes;
};

/* The part of a read or write that lies past what was kept of its message. */
struct smb_transfer {
	uint64_t file;
	uint32_t tree;
	uint32_t padding, len;
};

struct smb {
	struct gather gather[2];
	struct smb_transfer transfer[2];
	struct smb_tree trees[SMB_TREES_MOST];
	struct smb_request requests[SMB_REQUESTS_MOST]; /* by id, which counts up */
	struct smb_handle *handles[SMB_HANDLES_MOST];
	uint32_t trees_seen;
	uint64_t uses; /* a clock, to tell which handle has been idle longest */
};

void smb1_read(struct parse *parse, struct smb *smb, struct span message);
void smb2_read(struct parse *parse, struct smb *smb, struct span message);
/* How much of a message smb2_read() needs, given its first SMB2_PEEK_LEN bytes. */
enum { SMB2_PEEK_LEN = 24 };
uint32_t smb2_needs(const uint8_t *header);

void smb_log_on(struct parse *parse, struct span security);
void smb_ask_tree(struct parse *parse, struct smb_text path);
void smb_tree_connected(struct smb *smb, uint32_t id, bool pipes);
void smb_ask_open(struct parse *parse, struct smb *smb, const struct smb_command *command,
		  struct smb_text name);
void smb_opened(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file);
void smb_close(struct parse *parse, struct smb *smb, uint64_t file);
/* Notes which file later parts of this command, and its response, are about. */
void smb_ask_about(struct smb *smb, const struct smb_command *command, uint64_t file);
/* Bytes of that file lie at this place in the message. */
void smb_carry(struct parse *parse, struct smb *smb, const struct smb_command *command, size_t offset,
	       size_t len);
/* The next bytes of the message, past those that were kept. */
void smb_carry_on(struct parse *parse, struct smb *smb, struct span bytes);
void smb_session_finish(struct parse *parse, struct smb *smb);
