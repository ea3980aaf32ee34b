#include "base/trace.h"

__attribute__((cold)) void trace_send(struct tracer *tracer, const struct trace_event *event)
{
	for (; tracer; tracer = tracer->next)
		tracer->see(tracer, event);
}

__attribute__((cold)) enum stage trace_change_stage(struct tracer *tracer, enum stage stage)
{
	enum stage left = tracer->stage;
	trace_send(tracer, &(struct trace_event){ TRACE_STAGE, .value = left });
	tracer->stage = stage;
	return left;
}
