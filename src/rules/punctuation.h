/* Slips of punctuation that make one option swallow the next, so that the rule would test less than it says.
 */
#pragma once

#include "base/dictionary.h"
#include "rules/statement.h"

/* Word processors and web pages turn the quotes around a value into U+201C and U+201D. */
bool punctuation_check_curly(const struct statement *statement, struct error *error);
bool punctuation_check(const struct dictionary *keywords, enum dialect dialect,
		       const struct statement *statement, struct error *error);
