/* Files, as every protocol that carries them offers them. They are the first rows of its field table. */
#pragma once

#include "protocol/file_contents.h"

enum {
	FILE_DATA,
	FILE_NAME,
	FILE_SIZE,
	SNORT_FILE_DATA,
	FILE_MD5,
	FILE_SHA1,
	FILE_SHA256,
	FILE_MAGIC,
	FILE_STORE,
	FILE_FIELDS
};

#define FILE_FIELD_BITS (BIT(FILE_FIELDS) - 1)

/* clang-format off */
#define FILE_FIELD_ROWS(on)                                                                         \
	[FILE_DATA] = { "file.data", { "file.data file_data http.response_body" },         \
			{ "http_server_body" }, { "Q" }, .kind = FIELD_STREAM, .directions = (on),  \
			.help = "a decoded body, upload, attachment or transferred file" },         \
	[FILE_NAME] = { "file.name", .directions = (on), .help = "the name of that file" },         \
	[FILE_SIZE] = { "filesize", .kind = FIELD_NUMBER, .directions = (on),                       \
			.help = "its decoded length, once it has ended" },                  \
	[SNORT_FILE_DATA] = { "snort.file_data", { "", "file_data", "file_data" },                  \
			.kind = FIELD_STREAM, .directions = (on),                                   \
			.help = "that file, with a page in UTF-16 or UTF-32 narrowed to bytes" }, \
	[FILE_MD5] = { "file.md5", { "" }, .directions = (on) },                                    \
	[FILE_SHA1] = { "file.sha1", { "" }, .directions = (on) },                                  \
	[FILE_SHA256] = { "file.sha256", { "" }, .directions = (on) },                              \
	[FILE_MAGIC] = { "file.magic", .directions = (on), .is_expensive = true,                    \
			.help = "libmagic's description of its first KiB" },                        \
	[FILE_STORE] = { "file.store", { "" }, .directions = (on) }
/* clang-format on */

/*
 * FILE_MD5 and its kin give a digest, and then one byte of these bits. FILE_STORE gives the file's `is_kept`,
 * for `filestore` to set.
 */
enum { DIGEST_OF_WHOLE = 1, DIGEST_GIVEN_BEFORE = 2 };

/* The files of one message, one after another. Starts zeroed. */
struct file {
	struct span name; /* set before the file opens; its owner keeps the bytes */
	uint64_t size;
	struct file_contents *contents; /* while it is open, if a rule or a log wants any */
	const uint64_t *range; /* the offsets of its first and last bytes, if it is part of a larger one */
	uint32_t count;	       /* of those that have been opened */
	bool is_kept, is_stored;
	bool is_hidden;	   /* from logs; its parser sets this if only a candidate's rules want it */
	bool has_late_end; /* its parser sets this if the end may show only after the last bytes have passed
			    */
	bool wants_bytes;  /* `contents` do. They are seldom in the cache, and most want only the first KiB */
	bool open;
	bool has_gap;
};

/* Whether a rule or a log wants files. */
static inline bool parse_wants_files(const struct parse *parse)
{
	return parse->records.has_files || parse->records.file_contents ||
	       parse_wants(parse, FILE_FIELD_BITS);
}

/* Whether neither a log nor a rule in force wants files, or any of `others`, while a candidate is tried. */
static inline bool parse_files_are_for_trial(const struct parse *parse, uint64_t others)
{
	return UNLIKELY(parse->wanted_in_force) && !parse->records.has_files &&
	       !parse->records.file_contents &&
	       !(parse->wanted_in_force[parse->service] & (FILE_FIELD_BITS | others));
}

/* The bits of file_contents.h that the rules in force want. */
static inline unsigned parse_contents_in_force(const struct parse *parse)
{
	const uint64_t *wanted = parse->wanted_in_force ? parse->wanted_in_force : parse->wanted;
	return (wanted[parse->service] & FILE_FIELD_BITS) >> FILE_MD5;
}

void file_open(struct parse *parse, struct message *message, struct file *file);
/* Opens the file if need be. */
void file_write(struct parse *parse, struct message *message, struct file *file, struct span bytes);
/* The same without SNORT_FILE_DATA, for a caller that gives that another form. */
void file_write_as_sent(struct parse *parse, struct message *message, struct file *file, struct span bytes);
/* So many bytes were lost. Opens the file if need be. */
void file_gap(struct parse *parse, struct message *message, struct file *file, uint64_t len);
/* Does nothing unless a file is open. */
void file_close(struct parse *parse, struct message *message, struct file *file);
/* Call it before message_end(), where a message that could have had a file matters to `absent`. */
void file_note_end(struct parse *parse, struct message *message, const struct file *file);
bool file_get(struct parse *parse, const struct file *file, unsigned field, struct span *value);

/* message_stream() for any length, and only if a rule reads the field. */
void file_stream_field(struct parse *parse, struct message *message, unsigned field, struct span bytes);
/* The file name among the parameters of a Content-Disposition header. */
bool file_disposition_name(struct span header, struct span *name);
