#include "protocol/smb/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "protocol/ber.h"

enum { OPTION_DIRECTORY = 0x01, OPTION_DELETE_ON_CLOSE = 0x1000, CLASS_DOS = 1, CLASS_SERVER = 2 };

/* clang-format off */
static const struct named_number commands1[] = {
	{ "SMB1_COMMAND_CREATE_DIRECTORY", 0x00 }, { "SMB1_COMMAND_DELETE_DIRECTORY", 0x01 },
	{ "SMB1_COMMAND_OPEN", 0x02 }, { "SMB1_COMMAND_CREATE", 0x03 }, { "SMB1_COMMAND_CLOSE", 0x04 },
	{ "SMB1_COMMAND_FLUSH", 0x05 }, { "SMB1_COMMAND_DELETE", 0x06 }, { "SMB1_COMMAND_RENAME", 0x07 },
	{ "SMB1_COMMAND_QUERY_INFORMATION", 0x08 }, { "SMB1_COMMAND_SET_INFORMATION", 0x09 },
	{ "SMB1_COMMAND_READ", 0x0a }, { "SMB1_COMMAND_WRITE", 0x0b },
	{ "SMB1_COMMAND_CHECK_DIRECTORY", 0x10 }, { "SMB1_COMMAND_LOCKING_ANDX", 0x24 },
	{ "SMB1_COMMAND_TRANS", 0x25 }, { "SMB1_COMMAND_TRANS_SECONDARY", 0x26 },
	{ "SMB1_COMMAND_ECHO", 0x2b }, { "SMB1_COMMAND_WRITE_AND_CLOSE", 0x2c },
	{ "SMB1_COMMAND_OPEN_ANDX", 0x2d }, { "SMB1_COMMAND_READ_ANDX", 0x2e },
	{ "SMB1_COMMAND_WRITE_ANDX", 0x2f }, { "SMB1_COMMAND_TRANS2", 0x32 },
	{ "SMB1_COMMAND_TRANS2_SECONDARY", 0x33 }, { "SMB1_COMMAND_FIND_CLOSE2", 0x34 },
	{ "SMB1_COMMAND_TREE_DISCONNECT", 0x71 }, { "SMB1_COMMAND_NEGOTIATE_PROTOCOL", 0x72 },
	{ "SMB1_COMMAND_SESSION_SETUP_ANDX", 0x73 }, { "SMB1_COMMAND_LOGOFF_ANDX", 0x74 },
	{ "SMB1_COMMAND_TREE_CONNECT_ANDX", 0x75 }, { "SMB1_COMMAND_QUERY_INFO_DISK", 0x80 },
	{ "SMB1_COMMAND_NT_TRANS", 0xa0 }, { "SMB1_COMMAND_NT_TRANS_SECONDARY", 0xa1 },
	{ "SMB1_COMMAND_NT_CREATE_ANDX", 0xa2 }, { "SMB1_COMMAND_NT_CANCEL", 0xa4 }, { 0 },
};

static const struct named_number commands2[] = {
	{ "SMB2_COMMAND_NEGOTIATE_PROTOCOL", 0 }, { "SMB2_COMMAND_SESSION_SETUP", 1 },
	{ "SMB2_COMMAND_SESSION_LOGOFF", 2 }, { "SMB2_COMMAND_TREE_CONNECT", 3 },
	{ "SMB2_COMMAND_TREE_DISCONNECT", 4 }, { "SMB2_COMMAND_CREATE", 5 }, { "SMB2_COMMAND_CLOSE", 6 },
	{ "SMB2_COMMAND_FLUSH", 7 }, { "SMB2_COMMAND_READ", 8 }, { "SMB2_COMMAND_WRITE", 9 },
	{ "SMB2_COMMAND_LOCK", 10 }, { "SMB2_COMMAND_IOCTL", 11 }, { "SMB2_COMMAND_CANCEL", 12 },
	{ "SMB2_COMMAND_KEEPALIVE", 13 }, { "SMB2_COMMAND_FIND", 14 }, { "SMB2_COMMAND_CHANGE_NOTIFY", 15 },
	{ "SMB2_COMMAND_GET_INFO", 16 }, { "SMB2_COMMAND_SET_INFO", 17 },
	{ "SMB2_COMMAND_OPLOCK_BREAK", 18 }, { 0 },
};

/* MS-ERREF 2.3.1: those that file servers commonly give. */
static const struct named_number statuses[] = {
	{ "STATUS_SUCCESS", 0 }, { "STATUS_PENDING", 0x103 }, { "STATUS_NOTIFY_CLEANUP", 0x10b },
	{ "STATUS_NOTIFY_ENUM_DIR", 0x10c }, { "STATUS_BUFFER_OVERFLOW", 0x80000005 },
	{ "STATUS_NO_MORE_FILES", 0x80000006 }, { "STATUS_STOPPED_ON_SYMLINK", 0x8000002d },
	{ "STATUS_UNSUCCESSFUL", 0xc0000001 }, { "STATUS_NOT_IMPLEMENTED", 0xc0000002 },
	{ "STATUS_INVALID_INFO_CLASS", 0xc0000003 }, { "STATUS_INVALID_HANDLE", 0xc0000008 },
	{ "STATUS_INVALID_PARAMETER", 0xc000000d }, { "STATUS_NO_SUCH_FILE", 0xc000000f },
	{ "STATUS_INVALID_DEVICE_REQUEST", 0xc0000010 }, { "STATUS_END_OF_FILE", 0xc0000011 },
	{ "STATUS_MORE_PROCESSING_REQUIRED", 0xc0000016 }, { "STATUS_ACCESS_DENIED", 0xc0000022 },
	{ "STATUS_BUFFER_TOO_SMALL", 0xc0000023 }, { "STATUS_OBJECT_NAME_INVALID", 0xc0000033 },
	{ "STATUS_OBJECT_NAME_NOT_FOUND", 0xc0000034 }, { "STATUS_OBJECT_NAME_COLLISION", 0xc0000035 },
	{ "STATUS_OBJECT_PATH_NOT_FOUND", 0xc000003a }, { "STATUS_SHARING_VIOLATION", 0xc0000043 },
	{ "STATUS_FILE_LOCK_CONFLICT", 0xc0000054 }, { "STATUS_LOCK_NOT_GRANTED", 0xc0000055 },
	{ "STATUS_DELETE_PENDING", 0xc0000056 }, { "STATUS_NO_LOGON_SERVERS", 0xc000005e },
	{ "STATUS_PRIVILEGE_NOT_HELD", 0xc0000061 }, { "STATUS_NO_SUCH_USER", 0xc0000064 },
	{ "STATUS_WRONG_PASSWORD", 0xc000006a }, { "STATUS_LOGON_FAILURE", 0xc000006d },
	{ "STATUS_ACCOUNT_RESTRICTION", 0xc000006e }, { "STATUS_INVALID_LOGON_HOURS", 0xc000006f },
	{ "STATUS_INVALID_WORKSTATION", 0xc0000070 }, { "STATUS_PASSWORD_EXPIRED", 0xc0000071 },
	{ "STATUS_ACCOUNT_DISABLED", 0xc0000072 }, { "STATUS_DISK_FULL", 0xc000007f },
	{ "STATUS_INSUFFICIENT_RESOURCES", 0xc000009a }, { "STATUS_PIPE_NOT_AVAILABLE", 0xc00000ac },
	{ "STATUS_PIPE_DISCONNECTED", 0xc00000b0 }, { "STATUS_IO_TIMEOUT", 0xc00000b5 },
	{ "STATUS_FILE_IS_A_DIRECTORY", 0xc00000ba }, { "STATUS_NOT_SUPPORTED", 0xc00000bb },
	{ "STATUS_NETWORK_NAME_DELETED", 0xc00000c9 }, { "STATUS_BAD_NETWORK_NAME", 0xc00000cc },
	{ "STATUS_DIRECTORY_NOT_EMPTY", 0xc0000101 }, { "STATUS_NOT_A_DIRECTORY", 0xc0000103 },
	{ "STATUS_CANCELLED", 0xc0000120 }, { "STATUS_CANNOT_DELETE", 0xc0000121 },
	{ "STATUS_FILE_CLOSED", 0xc0000128 }, { "STATUS_PIPE_BROKEN", 0xc000014b },
	{ "STATUS_LOGON_TYPE_NOT_GRANTED", 0xc000015b }, { "STATUS_ACCOUNT_EXPIRED", 0xc0000193 },
	{ "STATUS_FS_DRIVER_REQUIRED", 0xc000019c }, { "STATUS_USER_SESSION_DELETED", 0xc0000203 },
	{ "STATUS_INSUFF_SERVER_RESOURCES", 0xc0000205 }, { "STATUS_PASSWORD_MUST_CHANGE", 0xc0000224 },
	{ "STATUS_NOT_FOUND", 0xc0000225 }, { "STATUS_ACCOUNT_LOCKED_OUT", 0xc0000234 },
	{ "STATUS_PATH_NOT_COVERED", 0xc0000257 }, { "STATUS_NOT_A_REPARSE_POINT", 0xc0000275 },
	{ "STATUS_NETWORK_SESSION_EXPIRED", 0xc000035c }, { 0 },
};

static const struct named_number dos_errors[] = {
	{ "DOS_SUCCESS", 0 }, { "DOS_BAD_FUNC", 1 }, { "DOS_BAD_FILE", 2 }, { "DOS_BAD_PATH", 3 },
	{ "DOS_TOO_MANY_OPEN_FILES", 4 }, { "DOS_ACCESS_DENIED", 5 }, { 0 },
};

static const struct named_number server_errors[] = {
	{ "SRV_ERROR", 1 }, { "SRV_BADUID", 91 }, { 0 },
};

static const struct named_number functions[] = {
	{ "FSCTL_DFS_GET_REFERRALS", 0x00060194 }, { "FSCTL_DFS_GET_REFERRALS_EX", 0x000601b0 },
	{ "FSCTL_SET_REPARSE_POINT", 0x000900a4 }, { "FSCTL_GET_REPARSE_POINT", 0x000900a8 },
	{ "FSCTL_CREATE_OR_GET_OBJECT_ID", 0x000900c0 }, { "FSCTL_FILE_LEVEL_TRIM", 0x00098208 },
	{ "FSCTL_PIPE_WAIT", 0x00110018 }, { "FSCTL_PIPE_PEEK", 0x0011400c },
	{ "FSCTL_PIPE_TRANSCEIVE", 0x0011c017 }, { "FSCTL_SRV_REQUEST_RESUME_KEY", 0x00140078 },
	{ "FSCTL_LMR_REQUEST_RESILIENCY", 0x001401d4 },
	{ "FSCTL_QUERY_NETWORK_INTERFACE_INFO", 0x001401fc },
	{ "FSCTL_VALIDATE_NEGOTIATE_INFO", 0x00140204 }, { "FSCTL_SRV_ENUMERATE_SNAPSHOTS", 0x00144064 },
	{ "FSCTL_SRV_COPYCHUNK", 0x001440f2 }, { "FSCTL_SRV_READ_HASH", 0x001441bb },
	{ "FSCTL_SRV_COPYCHUNK_WRITE", 0x001480f2 }, { 0 },
};

static const struct named_number dispositions[] = {
	{ "FILE_SUPERSEDE", 0 }, { "FILE_OPEN", 1 }, { "FILE_CREATE", 2 }, { "FILE_OPEN_IF", 3 },
	{ "FILE_OVERWRITE", 4 }, { "FILE_OVERWRITE_IF", 5 }, { 0 },
};
/* clang-format on */

void smb_describe_text(struct record *record, const char *key, struct smb_text text)
{
	if (!text.bytes.len)
		record_string(record, key, "");
	else if (text.wide)
		record_value(record, key, text.bytes, as_utf16);
	else
		record_text(record, key, span_take_until(&text.bytes, '\0'));
}

/* Suricata reads every group of a GUID as little-endian, and records must agree with its records. */
static void as_guid(struct text *out, struct span bytes)
{
	static const uint8_t order[GUID_LEN] = { 3, 2, 1, 0, 5, 4, 7, 6, 9, 8, 11, 10, 15, 14, 13, 12 };
	uint8_t guid[GUID_LEN];

	for (size_t i = 0; i < GUID_LEN; i++)
		guid[i] = bytes.data[order[i]];
	as_uuid(out, (struct span){ guid, sizeof guid });
}

void smb_describe_id(struct record *record, const char *key, struct span id)
{
	if (id.len == sizeof(uint16_t))
		record_value(record, key,
			     (struct span){ (const uint8_t[]){ id.data[1], id.data[0] }, id.len }, as_hex);
	else
		record_value(record, key, id, id.len == GUID_LEN ? as_guid : as_hex);
}

/* Its name, or else its digits. */
static void describe_name(struct record *record, const char *key, const struct named_number *names,
			  uint32_t number)
{
	uint8_t digits[sizeof "4294967295"];
	const char *name = name_of_number(names, number);

	if (name)
		record_string(record, key, name);
	else
		record_text(record, key, (struct span){ digits, put_decimal(digits, number) - digits });
}

void smb_describe_command(struct record *record, unsigned version, uint16_t command)
{
	describe_name(record, "smb.command", version == 1 ? commands1 : commands2, command);
}

static void put_code(struct text *out, int digits, struct span number)
{
	char text[sizeof "0xffffffff"];

	snprintf(text, sizeof text, "0x%0*" PRIx32, digits, load_le32(number.data));
	json_put_string(out, NULL, text);
}

static void as_nt_code(struct text *out, struct span number)
{
	put_code(out, 1, number);
}

static void as_dos_code(struct text *out, struct span number)
{
	put_code(out, 4, number);
}

void smb_describe_status(struct record *record, uint32_t status, bool is_dos)
{
	const uint8_t class = status & UINT8_MAX;
	const bool is_error = is_dos && (class == CLASS_DOS || class == CLASS_SERVER);

	status = is_error ? status >> 16 : status;
	describe_name(record, "smb.status",
		      !is_error		   ? statuses
		      : class == CLASS_DOS ? dos_errors
					   : server_errors,
		      status);
	record_number_as(record, "smb.status_code", status, is_error ? as_dos_code : as_nt_code);
}

void smb_describe_function(struct record *record, uint32_t function)
{
	describe_name(record, "smb.function", functions, function);
}

void smb_describe_create(struct record *record, struct smb_text name, uint32_t disposition, uint32_t options)
{
	if (name.bytes.len && (name.bytes.data[0] || (name.wide && name.bytes.len > 1 && name.bytes.data[1])))
		smb_describe_text(record, options & OPTION_DIRECTORY ? "smb.directory" : "smb.filename",
				  name);
	else
		record_string(record, "smb.filename", "<share_root>");
	describe_name(record, "smb.disposition", dispositions, disposition);
	record_string(record, "smb.access", options & OPTION_DELETE_ON_CLOSE ? "delete on close" : "normal");
}

void smb_describe_opened(struct record *record, const uint8_t *times, uint64_t size, struct span id)
{
	static const char *const keys[] = { "smb.created", "smb.accessed", "smb.modified", "smb.changed" };
	const uint64_t ticks_a_second = 10000000, seconds_to_1970 = 11644473600;

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const uint64_t seconds = times ? load_le64(times + i * sizeof(uint64_t)) / ticks_a_second : 0;

		record_number(record, keys[i], seconds - min_u64(seconds, seconds_to_1970));
	}
	record_number(record, "smb.size", size);
	smb_describe_id(record, "smb.fuid", id);
}

static struct span from_mark(struct span bytes, struct span mark)
{
	const uint8_t *start = bytes.len ? memmem(bytes.data, bytes.len, mark.data, mark.len) : NULL;

	return span_from(bytes, start ? (size_t)(start - bytes.data) : SIZE_MAX);
}

static void as_ntlm_version(struct text *out, struct span bytes)
{
	char text[sizeof "255.255 build 65535 rev 255"];

	snprintf(text, sizeof text, "%u.%u build %u rev %u", bytes.data[0], bytes.data[1],
		 load_le16(bytes.data + 2), bytes.data[7]);
	json_put_string(out, NULL, text);
}

/* MS-NLMP 2.2.1.3 */
static bool describe_ntlm(struct record *record, struct span token)
{
	static const char *const keys[] = { "smb.ntlmssp.domain", "smb.ntlmssp.user", "smb.ntlmssp.host" };
	enum {
		AT_NAMES = 28,
		PLACE_LEN = 8,
		AT_FLAGS = 60,
		AT_VERSION = 64,
		VERSION_LEN = 8,
		HAS_VERSION = 1 << 25
	};
	bool is_whole = true;

	if (token.len < AT_VERSION)
		return false;
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const uint8_t *place = token.data + AT_NAMES + i * PLACE_LEN;
		const struct span name = span_part(token, load_le32(place + 4), load_le16(place));

		is_whole &= name.len == load_le16(place);
		smb_describe_text(record, keys[i], (struct smb_text){ name, token.data[AT_FLAGS] & 1 });
	}
	if (load_le32(token.data + AT_FLAGS) & HAS_VERSION && token.len >= AT_VERSION + VERSION_LEN)
		record_value(record, "smb.ntlmssp.version", span_part(token, AT_VERSION, VERSION_LEN),
			     as_ntlm_version);
	return is_whole;
}

/* The ticket in an AP-REQ (RFC 4120, 5.5.1). */
static void describe_kerberos(struct record *record, struct span request)
{
	enum { REQUEST_TICKET = 3, TICKET_REALM = 1, TICKET_SERVICE = 2, PRINCIPAL_PARTS = 1 };
	const struct span ticket =
		ber_inside(ber_inside(ber_member(ber_inside(ber_inside(request)), REQUEST_TICKET)));
	struct span parts = ber_inside(
			    ber_member(ber_inside(ber_member(ticket, TICKET_SERVICE)), PRINCIPAL_PARTS)),
		    part;

	record_text(record, "smb.kerberos.realm", ber_inside(ber_member(ticket, TICKET_REALM)));
	while (ber_take(&parts, BER_GENERAL_STRING, &part))
		record_text(record, "smb.kerberos.snames[]", part);
}

bool smb_describe_security(struct record *record, struct span security)
{
	/* Kerberos's OID, and the mark of an AP-REQ (RFC 4121, 4.1). */
	const struct span kerberos = SPAN("\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01\x00");
	const struct span ntlm = from_mark(security, SPAN("NTLMSSP\0\3\0\0\0"));

	describe_kerberos(record, span_from(from_mark(security, kerberos), kerberos.len));
	return !ntlm.len || describe_ntlm(record, ntlm);
}
