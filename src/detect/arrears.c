#include "detect/arrears.h"
#include "verdict/limit.h"

NEVER_INLINE struct span arrears_take(struct detector *detector)
{
	struct flow *flow = detector->match.flow;
	const size_t len = flow->arrears;
	flow->arrears = flow->max_arrears = 0;
	const struct span bytes = service_recall(detector, len);
	if (bytes.len < len)
		limit_meet(detector, LIMIT_stream_memory, COVERS_PAYLOAD);
	return bytes;
}

NEVER_INLINE void arrears_settle(struct detector *detector)
{
	const enum direction direction = detector->match.direction;
	detector_face(detector, detector->match.flow->last_speaker - 1);
	service_parse(detector, arrears_take(detector));
	detector_face(detector, direction);
}
