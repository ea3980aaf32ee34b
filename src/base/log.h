/* Messages for the operator, on standard error. Not for the packet path. */
#pragma once

/* One line. Control characters are replaced, because the text may quote a rule or a file name. */
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);
