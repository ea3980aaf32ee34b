#include "control/config/suricata/tree.h"

#include "base/heap.h"
#include "base/syntax.h"

/* Suricata's own file has about 700. The limit also bounds the searches among siblings. */
enum { MAX_KEYS = 16384, MAX_LEVELS = 64 };

struct key *tree_create(void)
{
	return heap_zalloc(1, sizeof(struct key));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LEVELS
static void key_clear(struct key *key)
{
	for (size_t i = 0; i < key->child_count; i++)
		tree_destroy(key->children[i]);
	free(key->children);
	free(key->value);
	key->children = NULL;
	key->child_count = 0;
	key->value = NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LEVELS
void tree_destroy(struct key *root)
{
	key_clear(root);
	free(root->name);
	free(root->origin);
	free(root);
}

static uint8_t name_letter(uint8_t letter)
{
	return letter == '_' ? '-' : ascii_lower(letter);
}

static bool same_name(struct span a, struct span b)
{
	for (size_t i = 0; i < a.len && a.len == b.len; i++)
		if (name_letter(a.data[i]) != name_letter(b.data[i]))
			return false;
	return a.len == b.len;
}

static struct span take_until(struct span *text, char separator)
{
	const uint8_t *end = memchr(text->data, separator, text->len);
	struct span front = { text->data, end ? (size_t)(end - text->data) : text->len };
	span_take(text, front.len + (end != NULL));
	return front;
}

static struct key *child_named(const struct key *key, struct span name)
{
	for (size_t i = 0; i < key->child_count; i++)
		if (same_name(span_of(key->children[i]->name), name))
			return key->children[i];
	return NULL;
}

struct key *key_find(struct key *key, const char *path)
{
	for (struct span rest = span_of(path); key && rest.len;)
		key = child_named(key, take_until(&rest, '.'));
	return key;
}

struct key *key_child(const struct key *key, size_t index)
{
	return key && index < key->child_count ? key->children[index] : NULL;
}

static struct key *child_add(struct key *parent, struct span name, const char *origin, struct error *error)
{
	struct key *root = parent;
	unsigned level = 1;
	for (; root->parent; root = root->parent)
		level++;
	if (++root->total > MAX_KEYS || level > MAX_LEVELS) {
		error_set(error, "%s: there are more than %d keys, or %d levels", origin, MAX_KEYS,
			  MAX_LEVELS);
		return NULL;
	}
	struct key *key = heap_zalloc(1, sizeof *key);
	*key = (struct key){ heap_zalloc(1, name.len + 1), .origin = heap_string(origin), .parent = parent };
	memcpy(key->name, name.data, name.len);
	return *APPEND(parent->children, parent->child_count) = key;
}

/* Finds or makes the key at a dotted path. */
static struct key *key_make(struct key *key, const char *path, const char *origin, struct error *error)
{
	for (struct span rest = span_of(*path ? path : "."); key && rest.len;) {
		struct span name = take_until(&rest, '.');
		struct key *child = child_named(key, name);
		key = child ? child : child_add(key, name, origin, error);
	}
	if (key) {
		free(key->origin);
		key->origin = heap_string(origin);
	}
	return key;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LEVELS
static void print_path(const struct key *key, FILE *out)
{
	if (key->parent->parent) {
		print_path(key->parent, out);
		fputc('.', out);
	}
	fputs(key->name, out);
}

char *key_path(const struct key *key)
{
	char *path;
	size_t len;
	FILE *out = heap_stream(&path, &len);
	print_path(key, out);
	fclose(out);
	return path;
}

struct reader {
	struct document *document;
	bool (*skips)(const char *path);
};

static bool read_children(const struct reader *reader, struct key *key, yaml_node_t *node);

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded
static bool read_child(const struct reader *reader, struct key *parent, const char *name,
		       const yaml_node_t *place, yaml_node_t *node)
{
	if (!parent->parent && reader->skips(name))
		return true;
	char *origin = document_origin(reader->document, place);
	struct key *key = key_make(parent, name, origin, reader->document->error);
	free(origin);
	if (!key)
		return false;
	key_clear(key);
	if (node->type != YAML_SCALAR_NODE)
		return read_children(reader, key, node);
	const char *value = (const char *)node->data.scalar.value;
	if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || (*value && !syntax_is(value, "~ null")))
		key->value = heap_string(value);
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded
static bool read_children(const struct reader *reader, struct key *key, yaml_node_t *node)
{
	yaml_node_t *name, *child;
	bool good = true;
	for (size_t i = 0; good && node->type == YAML_MAPPING_NODE &&
			   (child = document_pair(reader->document, node, i, &name));
	     i++)
		good = read_child(reader, key, (const char *)name->data.scalar.value, name, child);
	for (size_t i = 0;
	     good && node->type == YAML_SEQUENCE_NODE && (child = document_item(reader->document, node, i));
	     i++) {
		char index[sizeof "18446744073709551615"];
		snprintf(index, sizeof index, "%zu", i);
		good = read_child(reader, key, index, child, child);
	}
	return good;
}

bool tree_read(struct key *root, struct document *document, yaml_node_t *mapping,
	       bool (*skips)(const char *path))
{
	return read_children(&(struct reader){ document, skips }, root, mapping);
}

bool tree_set(struct key *root, const char *path, const char *value, struct error *error)
{
	struct key *key = key_make(root, path, "--set", error);
	if (!key)
		return false;
	key_clear(key);
	key->value = heap_string(value);
	key->is_from_flag = true;
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_LEVELS
void tree_print(const struct key *root, FILE *out)
{
	for (size_t i = 0; i < root->child_count; i++) {
		const struct key *key = root->children[i];
		print_path(key, out);
		fprintf(out, " = %s\n", key->value ? key->value : "(null)");
		tree_print(key, out);
	}
}

static bool level_matches(struct span name, struct span choices)
{
	while (choices.len) {
		struct span choice = take_until(&choices, '|');
		if (span_equal(choice, SPAN("*")) || same_name(name, choice))
			return true;
	}
	return false;
}

bool path_matches(const char *path, const char *pattern)
{
	struct span names = span_of(path), levels = span_of(pattern);
	while (names.len && levels.len && !span_equal(levels, SPAN("**")))
		if (!level_matches(take_until(&names, '.'), take_until(&levels, '.')))
			return false;
	return span_equal(levels, SPAN("**")) || (!names.len && !levels.len);
}

const char *key_take(struct key *key, const char *path)
{
	key = key_find(key, path);
	if (!key)
		return NULL;
	key->has_effect = true;
	return key->value;
}

bool key_is_yes(const struct key *key, bool otherwise)
{
	return key && key->value ? syntax_is(key->value, "yes true on 1") : otherwise;
}

bool key_take_flag(struct key *key, const char *path, bool otherwise)
{
	key_take(key, path);
	return key_is_yes(key_find(key, path), otherwise);
}

char *key_take_list(struct key *key)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	if (key_take(key, ""))
		fputs(key->value, out);
	for (size_t i = 0; key && i < key->child_count; i++)
		if (key_take(key->children[i], ""))
			fprintf(out, "%s%s", ftell(out) ? "," : "", key->children[i]->value);
	fclose(out);
	return text;
}
