#include "datasets/feed.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/syntax.h"

enum {
	MAX_LINE_BYTES = 256 * 1024,
	MAX_FEED_GIB = 4,
	MAX_NAMED_LINES = 10,
	MAX_QUOTED_BYTES = 60,
	BAD_LINES_ONE_IN = 10,
	SPARE_ENTRIES = 1024, /* for what an operator adds by hand */
	USUAL_ENTRY_BYTES = 64,
	MAX_IPREP_SCORE = 127,
};

struct reader {
	const struct set_definition *definition;
	struct feed *feed;
	FILE *report;
	const char *path;
	size_t line, good_count, bad_count;
	struct error first_fault;
	uint8_t key[MAX_ENTRY_KEY];
	char block[MAX_LINE_BYTES + 1];
};

static bool enter_text(struct reader *reader, struct span text, struct item item, struct error *error)
{
	const struct set_definition *definition = reader->definition;
	if (!entry_parse(definition->type, text, definition->format != FORMAT_LINES, reader->key, &item.key,
			 error))
		return false;
	contents_put_growing(&reader->feed->contents, &item);
	return true;
}

static void note_result(struct reader *reader, bool good, struct span text, struct error *fault)
{
	reader->good_count += good;
	if (good || ++reader->bad_count > MAX_NAMED_LINES)
		return;
	text.len = min_u64(text.len, MAX_QUOTED_BYTES);
	error_prefix(fault, "%s:%s%zu: `%.*s`: ", reader->path,
		     reader->definition->format == FORMAT_JSON ? " item " : "", reader->line,
		     SPAN_ARGS(text));
	if (reader->bad_count == 1)
		reader->first_fault = *fault;
	fprintf(reader->report, "%s\n", fault->text);
}

/* Follows a dotted path. A key that has dots in it counts too. */
static json_t *member_at(json_t **parent, const char **path)
{
	for (const char *dot; !json_object_get(*parent, *path) && (dot = strchr(*path, '.')); *path = dot + 1)
		*parent = json_object_getn(*parent, *path, (size_t)(dot - *path));
	return json_object_get(*parent, *path);
}

/* As in Suricata, an object without the key is passed over. */
static bool read_object(struct reader *reader, json_t *object, struct error *error)
{
	json_t *parent = object;
	const char *name = reader->definition->value_key;
	json_t *value = json_incref(member_at(&parent, &name));
	if (!value)
		return json_is_object(object) || error_set(error, "it is not a JSON object");
	if (reader->definition->removes_key)
		json_object_del(parent, name);
	char *context = json_dumps(object, JSON_COMPACT);
	if (!context)
		heap_exhausted();
	bool good = (json_is_string(value) || error_set(error, "`%s` is not a string", name)) &&
		    (strlen(context) <= MAX_ENTRY_CONTEXT ||
		     error_set(error, "it is over %d bytes", MAX_ENTRY_CONTEXT)) &&
		    enter_text(reader, span_of(json_string_value(value)),
			       (struct item){ .context = span_of(context) }, error);
	free(context);
	json_decref(value);
	return good;
}

static bool read_json_line(struct reader *reader, struct span line, struct error *error)
{
	json_error_t problem;
	json_t *object = json_loadb((const char *)line.data, line.len, 0, &problem);
	bool good = object ? read_object(reader, object, error) : error_set(error, "%s", problem.text);
	json_decref(object);
	return good;
}

static bool read_json_file(struct reader *reader, FILE *file, struct error *error)
{
	json_error_t problem;
	json_t *root = json_loadf(file, 0, &problem), *parent = root, *object;
	if (!root)
		return error_set(error, "%s:%d: %s", reader->path, problem.line, problem.text);
	const char *name = reader->definition->array_key;
	json_t *array = *name ? member_at(&parent, &name) : root;
	for (struct error fault; (object = json_array_get(array, reader->line++));)
		note_result(reader, read_object(reader, object, &fault),
			    span_of(reader->definition->value_key), &fault);
	const bool has_array = json_is_array(array);
	json_decref(root);
	return has_array || error_set(error, "%s has no array at `array_key`", reader->path);
}

/* Takes the next word of a line in `block`, which ends in a zero byte. A comment ends the line. */
static struct span take_word(struct span *line)
{
	*line = span_trim(*line);
	const size_t len = min_u64(strcspn((const char *)line->data, BLANKS "#;,"), line->len);
	return (struct span){ span_take(line, len), len };
}

/* Takes `,NUMBER`, if that comes next. */
static bool take_number(struct span *line, uint64_t most, uint64_t *number)
{
	*line = span_trim(*line);
	if (!span_starts(*line, SPAN(",")))
		return false;
	span_take(line, 1);
	const struct span word = take_word(line);
	size_t digits = 0;
	for (*number = 0; digits < word.len && isdigit(word.data[digits]) && *number <= most; digits++)
		*number = *number * 10 + word.data[digits] - '0';
	return word.len && digits == word.len && *number <= most;
}

static bool is_address(struct span word)
{
	char text[INET6_ADDRSTRLEN] = "";
	memcpy(text, word.data, word.len < sizeof text ? word.len : 0);
	return strchr(text, ':') || inet_pton(AF_INET, text, &(struct in_addr){ 0 }) == 1;
}

/* After the address. A hosts file also names the machine itself, and `local` would stand for all of .local.
 */
static bool read_hosts(struct reader *reader, struct span line, struct error *error)
{
	for (struct span name; (name = take_word(&line)).len;)
		if (memchr(name.data, '.', name.len) &&
		    !span_is_among(name, "localhost.localdomain 0.0.0.0") &&
		    !enter_text(reader, name, (struct item){ 0 }, error))
			return false;
	return true;
}

static bool read_reputation(struct reader *reader, struct span address, struct span rest, struct error *error)
{
	uint64_t category, score;
	if (!take_number(&rest, UINT16_MAX, &category) || !take_number(&rest, MAX_IPREP_SCORE, &score))
		return error_set(error, "expected address,category,score with a score up to %d",
				 MAX_IPREP_SCORE);
	return category != reader->definition->category ||
	       enter_text(reader, address, (struct item){ .reputation = (uint16_t)score }, error);
}

static bool read_line(struct reader *reader, struct span line, struct error *error)
{
	const struct set_definition *definition = reader->definition;
	if (definition->format == FORMAT_NDJSON)
		return read_json_line(reader, line, error);
	if (definition->format == FORMAT_TEXT && definition->type == SET_STRING)
		return enter_text(reader, line, (struct item){ 0 }, error);
	const struct span word = take_word(&line);
	struct span rest = line;
	if (definition->format == FORMAT_REPUTATION)
		return read_reputation(reader, word, line, error);
	const bool has_more_words = take_word(&rest).len;
	if (definition->type == SET_DOMAIN && has_more_words && is_address(word))
		return read_hosts(reader, line, error);
	/* A hash may have its file's name after it, and an address a remark. A sentence is no list of names.
	 */
	if (!word.len ||
	    (has_more_words && (definition->type == SET_DOMAIN || definition->type == SET_STRING)))
		return error_set(error, "expected one entry");
	if (set_type_is_address(definition->type) && span_starts(span_trim(line), SPAN("-")))
		return error_set(error, "write a range as prefixes");
	uint64_t reputation;
	const bool has_reputation = take_number(&line, UINT16_MAX, &reputation);
	return enter_text(reader, word,
			  (struct item){ .reputation = has_reputation ? (uint16_t)reputation : 0 }, error);
}

/* Spamhaus starts its comments with `;`, and lists for ad blockers with `!`, after a title in brackets. */
static bool is_comment(const struct set_definition *definition, struct span line)
{
	return !line.len || *line.data == '#' ||
	       (definition->type != SET_STRING &&
		(strchr(";![", *line.data) || span_starts(line, SPAN("//"))));
}

static bool read_lines(struct reader *reader, FILE *file, struct error *error)
{
	struct span rest = { (const uint8_t *)reader->block, 0 };
	do {
		memmove(reader->block, rest.data, rest.len);
		rest.data = (const uint8_t *)reader->block;
		rest.len += fread(reader->block + rest.len, 1, MAX_LINE_BYTES - rest.len, file);
		if (memchr(rest.data, '\0', rest.len))
			return error_set(error, "%s is not plain text; unpack it, or save it as UTF-8",
					 reader->path);
		reader->block[rest.len] = '\0';
		for (size_t len; rest.len; span_take(&rest, min_u64(len + 1, rest.len))) {
			len = strcspn((const char *)rest.data, "\r\n");
			if (len + 1 >= rest.len && !feof(file))
				break;
			const struct span line = span_trim((struct span){ rest.data, len });
			struct error fault;
			reader->line++;
			reader->feed->ends_within_line = len == rest.len;
			if (!is_comment(reader->definition, line))
				note_result(reader, read_line(reader, line, &fault), line, &fault);
			len += rest.data[len] == '\r' && rest.data[len + 1] == '\n';
		}
		if (rest.len == MAX_LINE_BYTES)
			return error_set(error, "%s:%zu: the line is over %d bytes", reader->path,
					 reader->line + 1, MAX_LINE_BYTES);
	} while (!feof(file) && !ferror(file));
	return !ferror(file) || error_set(error, "cannot read %s: %m", reader->path);
}

/* The table is made for as many entries as the first file has lines, so that it seldom has to grow. */
static void make_table(struct reader *reader, FILE *file, size_t file_bytes)
{
	size_t lines = SPARE_ENTRIES;
	for (size_t len; file && (len = fread(reader->block, 1, MAX_LINE_BYTES, file));)
		for (size_t i = 1; i < len; i++)
			lines += (reader->block[i] == '\n' || reader->block[i] == '\r') &&
				 reader->block[i - 1] > ' ';
	reader->feed->contents =
		contents_create(reader->definition->type, lines, file_bytes + lines * USUAL_ENTRY_BYTES);
}

static void skip_byte_order_mark(FILE *file)
{
	char mark[3];
	rewind(file);
	if (fread(mark, 1, sizeof mark, file) != sizeof mark ||
	    memcmp(mark, "\xef\xbb\xbf", sizeof mark) != 0)
		rewind(file);
}

static bool read_file(struct reader *reader, struct error *error)
{
	const struct set_definition *definition = reader->definition;
	/* Without O_NONBLOCK a pipe in the file's place would hold up the start. */
	const int descriptor = open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
	if (!file)
		return (errno == ENOENT && strcmp(definition->load, definition->save) == 0) ||
		       error_set(error, "cannot read %s: %m", reader->path);
	struct stat status;
	bool good =
		(fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
		 (uint64_t)status.st_size <= MAX_FEED_GIB * GIB) ||
		error_set(error, "%s is not a regular file of at most %d GiB", reader->path, MAX_FEED_GIB);
	if (good) {
		if (!reader->feed->contents)
			make_table(reader, definition->format == FORMAT_JSON ? NULL : file,
				   (size_t)status.st_size);
		reader->feed->written_at =
			(time_t)max_u64((uint64_t)reader->feed->written_at, (uint64_t)status.st_mtime);
		reader->line = 0;
		skip_byte_order_mark(file);
		good = definition->format == FORMAT_JSON ? read_json_file(reader, file, error)
							 : read_lines(reader, file, error);
	}
	fclose(file);
	return good;
}

/* Takes the next of the definition's paths. */
static bool take_path(const char **paths, char path[PATH_MAX])
{
	const size_t len = strcspn(*paths, "\n");
	snprintf(path, PATH_MAX, "%.*s", (int)len, *paths);
	*paths += len + ((*paths)[len] != '\0');
	return len;
}

uint64_t feed_stamp(const struct set_definition *definition)
{
	static const struct hash_key key = { { 0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
					       0x082efa98ec4e6c89, 0x452821e638d01377, 0xbe5466cf34e90c6c } };
	uint64_t stamp = 0;
	char path[PATH_MAX];
	for (const char *paths = definition->load; take_path(&paths, path);) {
		struct stat status = { 0 };
		stat(path, &status);
		const uint64_t facts[] = { stamp, status.st_ino, (uint64_t)status.st_size,
					   (uint64_t)status.st_ctim.tv_sec,
					   (uint64_t)status.st_ctim.tv_nsec };
		stamp = hash_bytes(&key, facts, sizeof facts);
	}
	return stamp;
}

static bool check_whole(const struct reader *reader, struct error *error)
{
	const struct set_definition *definition = reader->definition;
	if (reader->bad_count > MAX_NAMED_LINES)
		fprintf(reader->report, "%s: %zu more bad lines\n", reader->path,
			reader->bad_count - MAX_NAMED_LINES);
	if (reader->bad_count &&
	    (reader->bad_count > 1 + reader->good_count / BAD_LINES_ONE_IN || !reader->good_count))
		return error_set(error, "%zu of %zu lines are bad, the first at %.400s", reader->bad_count,
				 reader->bad_count + reader->good_count, reader->first_fault.text);
	if (*definition->value_key && reader->good_count && !reader->feed->contents->table.count)
		return error_set(error, "nothing in %s has the key `%s`", reader->path,
				 definition->value_key);
	return feed_stamp(definition) == reader->feed->stamp ||
	       error_set(error,
			 "%s changed while it was read; write a feed under another name, and rename it",
			 reader->path);
}

bool feed_read(const struct set_definition *definition, struct feed *feed, FILE *report, struct error *error)
{
	char path[PATH_MAX];
	struct reader *reader = heap_zalloc(1, sizeof *reader);
	reader->definition = definition;
	reader->feed = feed;
	reader->report = report;
	reader->path = path;
	*feed = (struct feed){ .stamp = feed_stamp(definition) };
	bool good = true;
	for (const char *paths = definition->load; good && *paths && take_path(&paths, path);)
		good = read_file(reader, error);
	if (!feed->contents)
		make_table(reader, NULL, 0);
	good = good && check_whole(reader, error);
	if (!good)
		contents_destroy(feed->contents);
	free(reader);
	return good;
}
