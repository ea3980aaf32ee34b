/*
 * Builds a document from the parser's events, which lets included files be put in place on the way. As in
 * Suricata, `include: FILE` adds a file's keys to the mapping that it stands in, and `!include FILE` stands
 * for a file's whole value.
 */
#include <libgen.h>
#include <limits.h>
#include <strings.h>

#include "base/heap.h"
#include "policy/document.h"
#include "rules/text.h"

enum { MAX_FILE_MIB = 32, MAX_DEPTH = 32, MAX_FILES = 256 };

/* One file. Functions that read a node begin at its first event, and give its id, or 0 after refusing. */
struct reader {
	struct document *document;
	const char *path;
	size_t file;
	yaml_parser_t parser;
	yaml_event_t event;
};

static int node_read(struct reader *reader, unsigned depth);
static bool text_parse(struct document *document, const char *path, struct span text, int *root,
		       unsigned depth);

static bool refuse(struct reader *reader, const char *reason)
{
	return error_set(reader->document->error, "%s:%zu: %s", reader->path,
			 reader->event.start_mark.line + 1, reason);
}

static bool advance(struct reader *reader)
{
	yaml_event_delete(&reader->event);
	const yaml_parser_t *parser = &reader->parser;
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return true;
	if (parser->error == YAML_READER_ERROR)
		return error_set(reader->document->error,
				 "%s: byte %zu: %s; save the file as plain UTF-8 text", reader->path,
				 parser->problem_offset, parser->problem);
	int next = parser->error == YAML_SCANNER_ERROR ? *parser->buffer.pointer : 0;
	return error_set(reader->document->error, "%s:%zu: %s", reader->path, parser->problem_mark.line + 1,
			 next == '\t'  ? "YAML is indented with spaces, not tabs"
			 : next == '`' ? "a ` is not YAML; remove any Markdown fence"
				       : parser->problem);
}

/* A mark's `index` is made the node's file. */
static int placed(struct reader *reader, int id)
{
	if (!id)
		return refuse(reader, "the text is not UTF-8");
	yaml_node_t *node = yaml_document_get_node(&reader->document->yaml, id);
	node->start_mark = (yaml_mark_t){ reader->file, reader->event.start_mark.line };
	return id;
}

static int scalar_add(struct reader *reader, const yaml_char_t *tag)
{
	yaml_scalar_style_t style = reader->event.data.scalar.style;
	if (style == YAML_PLAIN_SCALAR_STYLE &&
	    strstr((const char *)reader->event.data.scalar.value, NO_BREAK_SPACE))
		return refuse(reader,
			      "the line has a no-break space, as web pages make them; use a plain one");
	return placed(reader, yaml_document_add_scalar(&reader->document->yaml, tag,
						       reader->event.data.scalar.value, -1, style));
}

static const char *event_text(const struct reader *reader)
{
	return reader->event.type == YAML_SCALAR_EVENT ? (const char *)reader->event.data.scalar.value : NULL;
}

static bool is_null(const struct reader *reader)
{
	const char *text = event_text(reader);
	return text && !*text && !reader->event.data.scalar.tag &&
	       reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

char *document_file_read(const char *path, size_t *len, struct error *error)
{
	const size_t most = (size_t)MAX_FILE_MIB << 20;
	FILE *file = fopen(path, "rbe");
	if (!file) {
		error_set(error, "cannot read %s: %m", path);
		return NULL;
	}
	char *block = heap_zalloc(1, most + 1);
	*len = fread(block, 1, most + 1, file);
	bool good = !ferror(file) || error_set(error, "cannot read %s: %m", path);
	fclose(file);
	if (*len > most)
		good = error_set(error, "%s is larger than %d MiB", path, MAX_FILE_MIB);
	char *text = good ? heap_copy(block, *len + 1) : NULL;
	free(block);
	return text;
}

/* Reads the file that the current event names. A relative name starts from the including file's folder. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool include(struct reader *reader, int *root, unsigned depth)
{
	struct document *document = reader->document;
	const char *name = event_text(reader);
	if (!name || !*name)
		return refuse(reader, "an include needs the name of a file");
	if (document->file_count == MAX_FILES || depth >= MAX_DEPTH - 1)
		return refuse(reader, "too many includes; does a file include itself?");
	char joined[PATH_MAX], *own = heap_string(reader->path);
	snprintf(joined, sizeof joined, "%s/%s",
		 !reader->file && document->folder ? document->folder : dirname(own), name);
	free(own);
	const char *path = *name == '/' ? name : joined;
	size_t len;
	char *text = document_file_read(path, &len, document->error);
	if (!text)
		return error_prefix(document->error, "%s:%zu: ", reader->path,
				    reader->event.start_mark.line + 1);
	bool good = text_parse(document, path, (struct span){ (const uint8_t *)text, len }, root, depth + 1);
	free(text);
	return good;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool includes_read(struct reader *reader, int mapping, unsigned depth)
{
	if (reader->event.type != YAML_SEQUENCE_START_EVENT)
		return is_null(reader) || include(reader, &mapping, depth);
	while (advance(reader)) {
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return true;
		if (!include(reader, &mapping, depth))
			break;
	}
	return false;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool pair_read(struct reader *reader, int mapping, unsigned depth)
{
	const char *name = event_text(reader);
	if (!name)
		return refuse(reader, "a key must be plain text");
	if (!strcasecmp(name, "include"))
		return advance(reader) && includes_read(reader, mapping, depth);
	int key = scalar_add(reader, NULL);
	int value = key && advance(reader) ? node_read(reader, depth + 1) : 0;
	if (value && !yaml_document_append_mapping_pair(&reader->document->yaml, mapping, key, value))
		heap_exhausted();
	return value;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static int pairs_read(struct reader *reader, int mapping, unsigned depth)
{
	while (mapping && advance(reader)) {
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			return mapping;
		if (!pair_read(reader, mapping, depth))
			break;
	}
	return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static int items_read(struct reader *reader, int list, unsigned depth)
{
	while (list && advance(reader)) {
		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return list;
		int item = node_read(reader, depth + 1);
		if (!item)
			break;
		if (!yaml_document_append_sequence_item(&reader->document->yaml, list, item))
			heap_exhausted();
	}
	return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static int scalar_read(struct reader *reader, unsigned depth)
{
	const yaml_char_t *tag = reader->event.data.scalar.tag;
	if (!tag || strcmp((const char *)tag, "!include") != 0)
		return scalar_add(reader, tag);
	int root = 0;
	if (!include(reader, &root, depth))
		return 0;
	return root ? root
		    : placed(reader, yaml_document_add_mapping(&reader->document->yaml, NULL,
							       YAML_ANY_MAPPING_STYLE));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static int node_read(struct reader *reader, unsigned depth)
{
	yaml_document_t *yaml = &reader->document->yaml;
	const yaml_event_t *event = &reader->event;
	if (depth > MAX_DEPTH)
		return refuse(reader, "nested too deeply");
	switch (event->type) {
	case YAML_MAPPING_START_EVENT:
		return pairs_read(
			reader, placed(reader, yaml_document_add_mapping(yaml, NULL, YAML_ANY_MAPPING_STYLE)),
			depth);
	case YAML_SEQUENCE_START_EVENT:
		/* "! [a, b]" would lose its negation. */
		if (event->data.sequence_start.tag && *event->data.sequence_start.tag == '!')
			return refuse(reader, "put a value that starts with ! or * in quotes");
		return items_read(
			reader,
			placed(reader, yaml_document_add_sequence(yaml, NULL, YAML_ANY_SEQUENCE_STYLE)),
			depth);
	case YAML_SCALAR_EVENT:
		return scalar_read(reader, depth);
	default: /* an alias, which is kept as a tagged value, for its reader to refuse */
		return placed(reader,
			      yaml_document_add_scalar(yaml, (const yaml_char_t *)"*",
						       (const yaml_char_t *)"", 0, YAML_PLAIN_SCALAR_STYLE));
	}
}

/* The value of one of a file's documents becomes the root, or joins it. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool top_read(struct reader *reader, int *root, unsigned depth)
{
	if (is_null(reader))
		return true;
	if (!*root)
		return (*root = node_read(reader, depth));
	if (reader->event.type != YAML_MAPPING_START_EVENT ||
	    yaml_document_get_node(&reader->document->yaml, *root)->type != YAML_MAPPING_NODE)
		return refuse(reader, "expected settings, as `key: value`");
	return pairs_read(reader, *root, depth);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool text_parse(struct document *document, const char *path, struct span text, int *root,
		       unsigned depth)
{
	struct reader reader = { document, path, document->file_count };
	*APPEND(document->files, document->file_count) = heap_string(path);
	yaml_parser_initialize(&reader.parser);
	yaml_parser_set_input_string(&reader.parser, text.data, text.len);
	bool good = true;
	while (good && reader.event.type != YAML_STREAM_END_EVENT) {
		good = advance(&reader);
		if (good && reader.event.type == YAML_DOCUMENT_START_EVENT)
			good = advance(&reader) && top_read(&reader, root, depth);
	}
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	return good;
}

yaml_node_t *document_open(struct document *document, struct span text)
{
	int root = 0;
	if (!text_check_not_snort(document->name, text, document->error))
		return NULL;
	if (!yaml_document_initialize(&document->yaml, NULL, NULL, NULL, 1, 1))
		heap_exhausted();
	if (!text_parse(document, document->name, text, &root, 0)) {
		document_close(document);
		return NULL;
	}
	if (!root && !(root = yaml_document_add_mapping(&document->yaml, NULL, YAML_ANY_MAPPING_STYLE)))
		heap_exhausted();
	return yaml_document_get_node(&document->yaml, root);
}

void document_close(struct document *document)
{
	yaml_document_delete(&document->yaml);
	for (size_t i = 0; i < document->file_count; i++)
		free(document->files[i]);
	free(document->files);
}
