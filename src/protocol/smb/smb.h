/*
 * SMB. smb.c cuts the stream into messages, smb1.c and smb2.c read each version's commands, and session.c
 * follows what those do: which shares and files are open. files.c puts their bytes in order.
 */
#pragma once

#include "protocol/file.h"
#include "protocol/id_table.h"
#include "protocol/smb/log.h"

enum smb_field {
	SMB_VERSION = FILE_FIELDS + RPC_SMB_VERSION,
	SMB_SHARE,
	SMB_NAMED_PIPE,
	SMB_USER,
	SMB_DOMAIN,
	SMB_EVENT,
	SMB_FIELDS,
};

enum { SMB1_MARK = 0xff, SMB2_MARK = 0xfe };
enum { SMB1_AT_FLAGS = 9, SMB1_FLAG_RESPONSE = 0x80, SMB2_AT_FLAGS = 16, SMB2_FLAG_RESPONSE = 0x01 };

/* A command, as far as both versions agree. */
struct smb_command {
	struct span message; /* what was kept of it, from the header that offsets count from */
	uint64_t id;	     /* pairs a response with its request */
	uint32_t tree;
	uint64_t position; /* of a read or write, in its file */
};

/* Where the request was missed, or a write appends: after the file's bytes so far. */
#define SMB_NEXT_POSITION UINT64_MAX

/* The shares, files or requests that are open. */
struct smb_table {
	struct id_table entries;
	bool has_forgotten; /* a live one, to make room */
};

/* The part of a read or write that lies past what was kept of its message. */
struct smb_transfer {
	uint64_t file, position;
	uint32_t tree;
	uint32_t padding, len;
};

static inline void smb_transfer_advance(struct smb_transfer *transfer, uint64_t len)
{
	transfer->position += min_u64(len, SMB_NEXT_POSITION - transfer->position);
}

struct smb {
	struct smb_log log;
	uint8_t version; /* of the latest command */
	struct gather gather[2];
	struct smb_transfer transfer[2];
	struct gather commands[2]; /* within an SMB 2 message */
	bool in_smb2[2];
	struct smb_table trees, requests, handles;
	uint64_t related_file; /* of the client's last SMB 2 command, for one that is related to it */
	uint32_t related_tree;
	uint64_t opened_as, opened; /* the last file opened: what smb_ask_open() called it, and the server */
};

void smb1_read(struct parse *parse, struct smb *smb, struct span message);
/* Takes a message's next bytes. A command's header says where the next begins within SMB2_PEEK_LEN. */
enum { SMB2_PEEK_LEN = 24 };
void smb2_read(struct parse *parse, struct smb *smb, struct span bytes);
void smb2_gap(struct parse *parse, struct smb *smb, uint64_t len);
void smb2_end_message(struct parse *parse, struct smb *smb);

/* Each version's part of the log. */
typedef void smb_log_fn(struct parse *parse, struct smb *smb, const struct smb_command *command);
smb_log_fn smb1_log, smb2_log;

/* Call it before anything else is done for the command. */
void smb_begin_command(struct parse *parse, struct smb *smb, uint8_t version,
		       const struct smb_command *command, smb_log_fn *log);
struct smb_file smb_file_of(struct parse *parse, struct smb *smb, uint64_t number, struct span id);
struct span smb_up_to_nul(struct smb_text text);
void smb_log_on(struct parse *parse, struct span security);
void smb_ask_tree(struct parse *parse, struct smb_text path);
void smb_tree_connected(struct parse *parse, struct smb *smb, uint32_t id, bool pipes);
void smb_leave_tree(struct parse *parse, struct smb *smb, uint32_t id);
/* Returns an id that stands for the file until the server gives it one. */
uint64_t smb_ask_open(struct parse *parse, struct smb *smb, const struct smb_command *command,
		      struct smb_text name);
void smb_opened(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file);
void smb_close(struct parse *parse, struct smb *smb, uint64_t file);
/* The same in two steps, since reads that were asked for earlier are answered in between. */
void smb_ask_close(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file);
void smb_closed(struct parse *parse, struct smb *smb, const struct smb_command *command);
/* Notes which file later parts of this command, and its response, are about. */
void smb_ask_about(struct parse *parse, struct smb *smb, const struct smb_command *command, uint64_t file);
/* Call it after each final response, failed or not. */
void smb_answered(struct parse *parse, struct smb *smb, const struct smb_command *command);
/* Bytes of that file lie at this place in the message. */
void smb_carry(struct parse *parse, struct smb *smb, const struct smb_command *command, size_t offset,
	       size_t len);
/* The next bytes of the message, past those that were kept. */
void smb_carry_on(struct parse *parse, struct smb *smb, struct span bytes);
void smb_session_finish(struct parse *parse, struct smb *smb);
