#include "control/config/suricata/interfaces.h"

bool interfaces_translate(struct translation *translation)
{
	return true;
}
