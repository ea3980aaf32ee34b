#include "policy/document.h"

#include <limits.h>
#include <stdarg.h>
#include <strings.h>

#include "base/heap.h"
#include "base/syntax.h"

static size_t line_of(const yaml_node_t *node)
{
	return node->start_mark.line + 1;
}

const char *document_file(const struct document *document, const yaml_node_t *at)
{
	return document->files[at->start_mark.index];
}

bool document_refuse(struct document *document, const yaml_node_t *at, const char *format, ...)
{
	struct error reason;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason.text, sizeof reason.text, format, arguments);
	va_end(arguments);
	return error_set(document->error, "%s:%zu: %s", document_file(document, at), line_of(at),
			 reason.text);
}

void document_path(const struct document *document, const char *name, char *path)
{
	snprintf(path, PATH_MAX, "%s/%s", *name == '/' ? "" : document->folder, name + (*name == '/'));
}

char *document_origin(const struct document *document, const yaml_node_t *at)
{
	char *origin;
	if (asprintf(&origin, "%s:%zu", document_file(document, at), line_of(at)) < 0)
		heap_exhausted();
	return origin;
}

yaml_node_t *document_pair(struct document *document, const yaml_node_t *mapping, size_t index,
			   yaml_node_t **key)
{
	if (!mapping || mapping->type != YAML_MAPPING_NODE)
		return NULL;
	const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start + index;
	if (pair >= mapping->data.mapping.pairs.top)
		return NULL;
	if (key)
		*key = yaml_document_get_node(&document->yaml, pair->key);
	return yaml_document_get_node(&document->yaml, pair->value);
}

yaml_node_t *document_item(struct document *document, yaml_node_t *list, size_t index)
{
	if (!list || list->type != YAML_SEQUENCE_NODE)
		return index ? NULL : list;
	const yaml_node_item_t *item = list->data.sequence.items.start + index;
	return item < list->data.sequence.items.top ? yaml_document_get_node(&document->yaml, *item) : NULL;
}

yaml_node_t *document_member(struct document *document, const yaml_node_t *mapping, const char *key)
{
	yaml_node_t *name, *value;
	for (size_t i = 0; (value = document_pair(document, mapping, i, &name)); i++)
		if (name->type == YAML_SCALAR_NODE && !strcasecmp((const char *)name->data.scalar.value, key))
			break;
	return value;
}

static int key_compare(const yaml_node_t *a, const yaml_node_t *b)
{
	if (a->start_mark.index != b->start_mark.index)
		return a->start_mark.index < b->start_mark.index ? -1 : 1;
	return strcmp((const char *)a->data.scalar.value, (const char *)b->data.scalar.value);
}

static int key_order(const void *left, const void *right)
{
	const yaml_node_t *a = *(yaml_node_t *const *)left, *b = *(yaml_node_t *const *)right;
	return key_compare(a, b) ?: (a > b) - (a < b);
}

bool document_has_distinct_keys(struct document *document, const yaml_node_t *mapping)
{
	size_t count = mapping->data.mapping.pairs.top - mapping->data.mapping.pairs.start;
	yaml_node_t **keys = heap_zalloc(count + 1, sizeof(yaml_node_t *));
	for (size_t i = 0; i < count; i++)
		document_pair(document, mapping, i, &keys[i]);
	qsort(keys, count, sizeof(yaml_node_t *), key_order);
	bool good = true;
	for (size_t i = 1; good && i < count; i++)
		if (!key_compare(keys[i - 1], keys[i]))
			good = document_refuse(document, keys[i], "`%.60s` is given twice, first on line %zu",
					       (const char *)keys[i]->data.scalar.value,
					       line_of(keys[i - 1]));
	free(keys);
	return good;
}

bool document_has_only(struct document *document, const yaml_node_t *mapping, const char *keys)
{
	if (mapping->type != YAML_MAPPING_NODE)
		return document_refuse(document, mapping, "expected {key: value, ...} with some of: %s",
				       keys);
	yaml_node_t *key, *value;
	for (size_t i = 0; (value = document_pair(document, mapping, i, &key)); i++) {
		const char *name = document_text(document, key);
		if (!name)
			return false;
		if (!syntax_is(name, keys))
			return document_refuse(document, key, "unknown key `%.40s`; expected one of: %s",
					       name, keys);
		if (document_member(document, mapping, name) != value)
			return document_refuse(document, key, "`%s` is given twice", name);
	}
	return true;
}

const char *document_text(struct document *document, const yaml_node_t *scalar)
{
	if (scalar->type != YAML_SCALAR_NODE)
		document_refuse(document, scalar, "expected a single value");
	else if (strcmp((const char *)scalar->tag, YAML_DEFAULT_SCALAR_TAG) != 0)
		document_refuse(document, scalar, "put a value that starts with ! or * in quotes");
	else if (!scalar->data.scalar.length)
		document_refuse(document, scalar, "a value is missing");
	else
		return (const char *)scalar->data.scalar.value;
	return NULL;
}

bool document_number(struct document *document, const yaml_node_t *scalar, int64_t least, int64_t most,
		     int64_t *number)
{
	const char *text = scalar ? document_text(document, scalar) : NULL;
	if (!text)
		return !scalar;
	return syntax_number(text, least, most, number, document->error) ||
	       document_refuse(document, scalar, "%s", document->error->text);
}

bool document_choice(struct document *document, const yaml_node_t *scalar, const char *choices, int *choice)
{
	const char *text = scalar ? document_text(document, scalar) : NULL;
	if (!text)
		return !scalar;
	*choice = syntax_choice(text, choices);
	return *choice >= 0 || document_refuse(document, scalar, "`%.40s` is not one of: %s", text, choices);
}

char *document_join(struct document *document, yaml_node_t *list)
{
	char *joined;
	size_t len;
	FILE *out = heap_stream(&joined, &len);
	const char *text = "";
	const yaml_node_t *item;
	fputc('[', out);
	for (size_t i = 0; text && (item = document_item(document, list, i)); i++)
		if ((text = document_text(document, item)))
			fprintf(out, "%s%s", i ? "," : "", text);
	fputc(']', out);
	fclose(out);
	if (text)
		return joined;
	free(joined);
	return NULL;
}

static void print_scalar(const char *text, FILE *out)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/";
	if (*text != '-' && !text[strspn(text, plain)]) {
		fputs(text, out);
		return;
	}
	fputc('"', out);
	for (; *text; text++)
		fprintf(out, (uint8_t)*text < ' ' ? "\\x%02x" : strchr("\"\\", *text) ? "\\%c" : "%c", *text);
	fputc('"', out);
}

// NOLINTNEXTLINE(misc-no-recursion): only what a node's kind has accepted is printed, and that is shallow
void document_print(struct document *document, const yaml_node_t *node, FILE *out)
{
	if (node->type == YAML_SCALAR_NODE) {
		print_scalar((const char *)node->data.scalar.value, out);
		return;
	}
	bool is_list = node->type == YAML_SEQUENCE_NODE;
	yaml_node_t *key = NULL, *value;
	fputc(is_list ? '[' : '{', out);
	for (size_t i = 0; (value = is_list ? document_item(document, (yaml_node_t *)node, i)
					    : document_pair(document, node, i, &key));
	     i++) {
		fputs(i ? ", " : "", out);
		if (key) {
			document_print(document, key, out);
			fputs(": ", out);
		}
		document_print(document, value, out);
	}
	fputc(is_list ? ']' : '}', out);
}
