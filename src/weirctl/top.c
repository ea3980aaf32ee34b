/* The live view. Every figure but the rules' is the difference between two samples. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/heap.h"
#include "weirctl/views.h"

enum { BAR_WIDTH = 30, ROWS_PRESET = 40, MS_A_SECOND = 1000 };

static const double percent = 100, ns_a_second = 1e9, megabits_a_byte = 8e-6;
/* The alternate screen, with no cursor and no wrapping. */
static const char enter_screen[] = "\033[?1049h\033[?25l\033[?7l",
		  leave_screen[] = "\033[?7h\033[?25h\033[?1049l";
static const char cursor_home[] = "\033[H", erase_line[] = "\033[K", erase_below[] = "\033[J";

static volatile sig_atomic_t is_interrupted;

struct sample {
	json_t *status, *counters, *rules;
};

/* One set of counters, at both ends of an interval. */
struct change {
	json_t *before, *after;
	double seconds;
};

static void sample_fini(struct sample *sample)
{
	json_decref(sample->status);
	json_decref(sample->counters);
	json_decref(sample->rules);
}

static bool sample_take(struct sample *sample, struct client *client, struct error *error)
{
	*sample = (struct sample){ 0 };
	return (sample->status = client_ask(client, "status", NULL, error)) &&
	       (sample->counters = client_ask(client, "dump-counters", NULL, error)) &&
	       (sample->rules = client_ask(client, "rules", NULL, error));
}

static struct change change_within(struct change change, const char *key)
{
	return (struct change){ json_object_get(change.before, key), json_object_get(change.after, key),
				change.seconds };
}

static double level(struct change change, const char *group, const char *name)
{
	return member_number(json_object_get(change.after, group), name);
}

static double rate(struct change change, const char *group, const char *name)
{
	return (level(change, group, name) - member_number(json_object_get(change.before, group), name)) /
	       change.seconds;
}

static void draw_bar(const char *label, double share, FILE *out)
{
	fprintf(out, "  %-10s [", label);
	for (int i = 0; i < BAR_WIDTH; i++)
		fputc(i < share * BAR_WIDTH ? '|' : ' ', out);
	fprintf(out, "] %6.2f%%", share * percent);
}

static void draw_workers(struct change total, FILE *out)
{
	struct change threads = change_within(total, "threads");
	fprintf(out, "\n%-53s %12s %10s %10s\n", "Load", "packets/s", "Mbit/s", "flows");
	const char *name;
	json_t *unused;
	json_object_foreach(threads.after, name, unused)
	{
		struct change own = change_within(threads, name);
		draw_bar(name, rate(own, "worker", "busy_ns") / ns_a_second, out);
		fprintf(out, " %12.0f %10.1f %10.0f\n", rate(own, "decoder", "pkts"),
			rate(own, "decoder", "bytes") * megabits_a_byte, level(own, "flow", "active"));
	}
}

static void draw_funnel(struct change total, FILE *out)
{
	double packets = rate(total, "decoder", "pkts");
	fprintf(out, "\nFilter funnel, of %.0f packets/s\n", packets);
	const char *stage;
	json_t *unused;
	json_object_foreach(json_object_get(total.after, "funnel"), stage, unused)
	{
		draw_bar(stage, packets > 0 ? rate(total, "funnel", stage) / packets : 0, out);
		fputc('\n', out);
	}
	fprintf(out, "  %.0f alerts/s, %.0f in all\n", rate(total, "detect", "alert"),
		level(total, "detect", "alert"));
}

static void draw_drops(struct change total, FILE *out)
{
	fprintf(out, "\n%-24s %12s %14s\n", "Drops by reason", "packets/s", "in all");
	const char *reason;
	json_t *count;
	json_object_foreach(json_object_get(total.after, "drop"), reason, count)
	{
		if (json_number_value(count) > 0)
			fprintf(out, "  %-22s %12.0f %14.0f\n", reason, rate(total, "drop", reason),
				json_number_value(count));
	}
}

static void draw(const struct sample *before, const struct sample *after, FILE *out)
{
	struct change total = { before->counters, after->counters,
				member_number(after->status, "uptime") -
					member_number(before->status, "uptime") };
	view_status(after->status, out);
	draw_workers(total, out);
	draw_funnel(total, out);
	draw_drops(total, out);
	fputs("\nBusiest rules\n", out);
	view_rules(after->rules, out);
}

/* Writes over the last screen, so that it does not flicker. */
static void redraw(const struct sample *before, const struct sample *after)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
	draw(before, after, out);
	fclose(out);
	struct winsize size = { 0 };
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	fputs(cursor_home, stdout);
	char *rest = text;
	for (unsigned row = 1; rest && row < (size.ws_row ? size.ws_row : ROWS_PRESET); row++)
		printf("%s%s\n", strsep(&rest, "\n"), erase_line);
	fputs(erase_below, stdout);
	fflush(stdout);
	free(text);
}

static void interrupt(int number)
{
	is_interrupted = true;
}

bool top_run(struct client *client, double interval_s, struct error *error)
{
	bool is_terminal = isatty(STDOUT_FILENO);
	if (is_terminal) {
		signal(SIGINT, interrupt);
		signal(SIGTERM, interrupt);
		fputs(enter_screen, stdout);
	}
	struct sample before, after;
	bool good = sample_take(&before, client, error);
	for (bool more = true; good && more; more = is_terminal && !is_interrupted) {
		poll(NULL, 0, (int)(interval_s * MS_A_SECOND));
		good = sample_take(&after, client, error);
		if (good && is_terminal)
			redraw(&before, &after);
		else if (good)
			draw(&before, &after, stdout);
		sample_fini(&before);
		before = after;
	}
	sample_fini(&before);
	if (is_terminal)
		fputs(leave_screen, stdout);
	return good;
}
