/* Values with dotted keys, such as "tls.ja3.hash", as nested JSON objects. */
#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "output/format.h"
#include "output/json.h"

enum { STATUS_DIGITS = 3, MAX_DATE_BYTES = 64, SSL_2 = 0x0200, SSL_3 = 0x0300 };

static void put_status(struct text *text, const char *name, struct span bytes)
{
	uint64_t status = 0;
	size_t digits = 0;
	for (; digits < bytes.len && digits < STATUS_DIGITS && isdigit(bytes.data[digits]); digits++)
		status = status * 10 + bytes.data[digits] - '0';
	if (digits)
		json_put_number(text, name, status);
}

static void put_tls_version(struct text *text, const char *name, struct span bytes)
{
	static const char *const names[] = { "SSLv3", "TLSv1", "TLS 1.1", "TLS 1.2", "TLS 1.3" };
	uint64_t version = load_le64(bytes.data);
	json_put_string(text, name,
			version - SSL_3 < COUNT_OF(names) ? names[version - SSL_3]
			: version == SSL_2		  ? "SSLv2"
							  : "UNDETERMINED");
}

static void put_date(struct text *text, const char *name, struct span bytes)
{
	time_t seconds = (time_t)load_le64(bytes.data);
	struct tm parts;
	char date[MAX_DATE_BYTES];
	if (gmtime_r(&seconds, &parts) && strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &parts))
		json_put_string(text, name, date);
}

static void put_value(struct text *text, const char *name, const struct event_value *value)
{
	/* Fields whose form in EVE is not the one that rules see. */
	static const struct {
		const char *key;
		void (*put)(struct text *text, const char *name, struct span bytes);
	} forms[] = { { "http.status", put_status },
		      { "tls.version", put_tls_version },
		      { "tls.notbefore", put_date },
		      { "tls.notafter", put_date } };
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if (strcmp(forms[i].key, value->key) == 0) {
			forms[i].put(text, name, value->bytes);
			return;
		}
	}
	if (value->is_number)
		json_put_number(text, name, load_le64(value->bytes.data));
	else
		json_put_bytes(text, name, value->bytes);
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct event_value *)a)->key, ((const struct event_value *)b)->key);
}

static void close_objects(struct text *text, const char *path)
{
	for (; (path = strchr(path, '.')); path++)
		json_close(text, '}');
}

/* Leaves the objects of the dotted path `from`, enters those of `to`, and returns its last name. */
static const char *change_object(struct text *text, const char *from, const char *to)
{
	size_t shared = 0;
	for (size_t i = 0; from[i] && from[i] == to[i]; i++)
		if (from[i] == '.')
			shared = i + 1;
	close_objects(text, from + shared);
	to += shared;
	for (const char *dot; (dot = strchr(to, '.')); to = dot + 1) {
		json_key(text, (struct span){ (const uint8_t *)to, (size_t)(dot - to) });
		json_open(text, NULL, '{');
	}
	return to;
}

void values_format(struct text *text, struct event_value *values, size_t count)
{
	/* Sorting brings together the keys of one object. */
	qsort(values, count, sizeof *values, compare_keys);
	const char *previous = "";
	for (const struct event_value *value = values; value < values + count; value++) {
		if (strcmp(previous, value->key) == 0)
			continue;
		put_value(text, change_object(text, previous, value->key), value);
		previous = value->key;
	}
	close_objects(text, previous);
}
