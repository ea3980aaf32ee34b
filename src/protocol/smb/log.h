/*
 * SMB's transactions, for the `smb` record and the events. log1.c and log2.c read each version's commands
 * for it. No rule on a file or a call depends on any of this.
 */
#pragma once

#include "protocol/record/exchange.h"
#include "protocol/smb/describe.h"
#include "protocol/smb/rpc_record.h"

enum { LOGGED_TREES = 8 };
/* Suricata's bound on one read or write. */
enum { MAX_SMB_TRANSFER = 16 << 20 };

enum smb_event {
	SMB_MALFORMED_DATA,
	SMB_MALFORMED_NTLMSSP,
	SMB_MALFORMED_DIALECTS,
	SMB_FILE_OVERLAP,
	SMB_RESPONSE_TO_SERVER,
	SMB_REQUEST_TO_CLIENT,
	SMB_READ_REQUEST_TOO_LARGE,
	SMB_READ_RESPONSE_TOO_LARGE,
	SMB_WRITE_REQUEST_TOO_LARGE,
	SMB_MAX_READ_TOO_LARGE,
	SMB_MAX_WRITE_TOO_LARGE,
};

/* As a log's `types` names them. */
enum smb_kind {
	SMB_GENERIC,
	SMB_NEGOTIATE,
	SMB_SESSION_SETUP,
	SMB_TREE_CONNECT,
	SMB_CREATE,
	SMB_FILE, /* all the reads of one open file, or all its writes */
	SMB_IOCTL,
	SMB_DCERPC,
	SMB_RENAME,
	SMB_SET_INFO,
};

/* What the headers of both versions say. */
struct smb_header {
	uint64_t id, session;
	uint32_t tree, status;
	uint16_t command;
	uint8_t version;
	bool has_dos_status; /* a class and a code, and no NTSTATUS */
};

struct smb_transaction {
	struct exchange exchange; /* its key is its latest request's id */
	struct smb_header header;
	enum smb_kind kind;
	bool is_answered, is_complete, is_left_out;
	bool is_read;	       /* of a file; it is logged only if one of the reads succeeds */
	bool is_wide, is_pipe; /* of a tree connect's `name` */
	struct kept name;      /* that, or the dialects of an SMB 1 negotiation */
	uint64_t file, written_to;
	uintptr_t pipe; /* only compared */
	struct rpc_summary rpc;
};

/* The first member of SMB's state. Starts zeroed. */
struct smb_log {
	struct exchange_list waiting;
	struct smb_header current[2]; /* the command that each side is sending */
	struct smb_transaction *latest;
	uint8_t dialect[32], dialect_len;
	uint32_t max_read, max_write;
	struct logged_tree {
		uint32_t id;
		bool is_wide;
		struct kept name;
	} trees[LOGGED_TREES]; /* the latest */
	unsigned tree_count;
};

/* A file that a command reads or writes. */
struct smb_file {
	uint64_t number;
	struct span id;	      /* as it was sent */
	struct smb_text name; /* empty if its opening was not seen */
	bool carries_rpc;
};

/* Call it first for each command. It gives the transaction that a response belongs to, if there is one. */
struct smb_transaction *smb_log_command(struct parse *parse, struct smb_log *log, struct smb_header header,
					bool is_response);
/* Opens one for the current request. May give NULL, which the calls below take too. */
struct smb_transaction *smb_log_open(struct parse *parse, struct smb_log *log, enum smb_kind kind);
void smb_log_add(struct parse *parse, struct smb_transaction *transaction, const struct record *part);
/* The current request reads or writes the file. */
struct smb_transaction *smb_log_transfer(struct parse *parse, struct smb_log *log,
					 const struct smb_file *file, bool is_read);
void smb_log_close_file(struct parse *parse, struct smb_log *log, uint64_t number);
void smb_log_ask_tree(struct parse *parse, struct smb_log *log, struct smb_text path);
void smb_log_tree_connected(struct parse *parse, struct smb_log *log, struct smb_transaction *transaction,
			    bool is_pipe);
void smb_log_dialect(struct smb_log *log, struct span name);
/* A packet of a call in a pipe. */
void smb_log_rpc(struct parse *parse, struct smb_log *log, const struct rpc *rpc, struct span packet);
/* Logs the latest transaction if it is complete. Until then, alerts can show it. */
void smb_log_settle(struct parse *parse, struct smb_log *log);
void smb_log_finish(struct parse *parse, struct smb_log *log);
/* For an alert. False if no transaction is at hand. */
bool smb_log_describe(const struct smb_log *log, struct record *record);
