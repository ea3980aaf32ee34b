#include "port/cpus.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LIST_BYTES = 1024 };

static bool parse_cpu(const char **text, unsigned long *cpu)
{
	char *end;
	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu < CPU_SETSIZE;
}

bool cpus_parse(const char *text, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	for (;; text++) {
		unsigned long first;
		if (!parse_cpu(&text, &first))
			return false;
		unsigned long last = first;
		if (*text == '-') {
			text++;
			if (!parse_cpu(&text, &last) || last < first)
				return false;
		}
		while (first <= last)
			CPU_SET(first++, cpus);
		if (*text != ',')
			return !*text || *text == '\n';
	}
}

static bool read_list(const char *path, cpu_set_t *cpus)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	char list[MAX_LIST_BYTES];
	bool parsed = fgets(list, sizeof list, file) && cpus_parse(list, cpus);
	fclose(file);
	return parsed;
}

void cpus_keep_near(const char *port, cpu_set_t *cpus)
{
	static const struct {
		const char *before, *after;
	} places[] = {
		{ "/sys/bus/pci/devices/", "" },
		{ "/sys/bus/pci/devices/0000:", "" },
		{ "/sys/class/net/", "/device" },
	};
	for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof path, "%s%.*s%s/local_cpulist", places[i].before,
			 (int)strcspn(port, ","), port, places[i].after);
		cpu_set_t near;
		if (!read_list(path, &near))
			continue;
		CPU_AND(&near, &near, cpus);
		if (CPU_COUNT(&near))
			*cpus = near;
		return;
	}
}

static void print_set(FILE *out, const cpu_set_t *cpus)
{
	char separator = '(';
	for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, cpus)) {
			fprintf(out, "%c%u", separator, cpu);
			separator = ',';
		}
	}
	fputc(')', out);
}

void cpus_print_lcores(FILE *out, const struct cpu_plan *plan)
{
	bool pin = plan->pin && (unsigned)CPU_COUNT(&plan->workers) >= plan->worker_count;
	cpu_set_t spare = plan->main;
	unsigned cpu = CPU_SETSIZE;
	for (unsigned lcore = plan->worker_count; lcore > 0; lcore--) {
		fprintf(out, "%u@", lcore);
		if (pin) {
			do
				cpu--;
			while (!CPU_ISSET(cpu, &plan->workers));
			CPU_CLR(cpu, &spare);
			fprintf(out, "%u", cpu);
		} else {
			print_set(out, &plan->workers);
		}
		fputc(',', out);
	}
	fputs("0@", out);
	print_set(out, CPU_COUNT(&spare) ? &spare : &plan->main);
}
