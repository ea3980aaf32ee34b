#include "plan/plan.h"

#include <stdlib.h>

#include "base/syntax.h"
#include "plan/print.h"

static bool parse_rate(const char *text, double *gbit, struct error *error)
{
	char *unit;
	*gbit = strtod(text, &unit);
	unit += strspn(unit, " ");
	const bool is_mega = syntax_is(unit, "m mbit mbit/s mbps");
	*gbit /= is_mega ? 1e3 : 1;
	return ((is_mega || syntax_is(unit, "g gbit gbit/s gbps")) && *gbit >= 1e-3 && *gbit <= 1e6) ||
	       error_set(error, "--plan %s: expected a rate such as 40gbit or 500mbit", text);
}

bool plan_run(const struct options *options, struct error *error)
{
	struct problem problem = { .options = options };
	const bool is_posed = parse_rate(options->planned_rate, &problem.gbit, error) &&
			      machine_read(&problem.machine, options, error) &&
			      sample_read(&problem.sample, options, error) &&
			      measure(&problem.measured, options, &problem.sample, error);
	struct placement placement;
	const bool is_met = is_posed && solve(&problem, problem.gbit, &placement);
	if (is_met)
		print_configuration(&problem, &placement, stdout);
	else if (is_posed)
		print_shortfall(&problem, &placement, stderr);
	sample_fini(&problem.sample);
	return is_met ||
	       (is_posed &&
		error_set(error, "this machine cannot inspect %g Gbit/s of such traffic", problem.gbit));
}
