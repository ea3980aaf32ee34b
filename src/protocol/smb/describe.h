/* The values of the `smb` record that both versions have. */
#pragma once

#include "protocol/record/record.h"

struct smb_text {
	struct span bytes;
	bool wide; /* UTF-16 */
};

enum { GUID_LEN = 16 };

void smb_describe_text(struct record *record, const char *key, struct smb_text text);
/* 16 bytes, or SMB 1's two. */
void smb_describe_id(struct record *record, const char *key, struct span id);
void smb_describe_command(struct record *record, unsigned version, uint16_t command);
void smb_describe_status(struct record *record, uint32_t status, bool is_dos);
void smb_describe_function(struct record *record, uint32_t function);
void smb_describe_create(struct record *record, struct smb_text name, uint32_t disposition, uint32_t options);
/* `times` are four FILETIMEs in a row, or NULL if the file was not opened. */
void smb_describe_opened(struct record *record, const uint8_t *times, uint64_t size, struct span id);
/* Who logs on, by NTLM or Kerberos. False if the token is malformed. */
bool smb_describe_security(struct record *record, struct span security);
