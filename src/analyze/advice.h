/* Words for what the analysis found, shared by the advice and the renderers. */
#ifndef ANALYZE_ADVICE_H
#define ANALYZE_ADVICE_H

#include "analyze/profile.h"
#include "base/text.h"

/* What a thread touched on a contended line: "stats.hits", "new_slots:31[1]", "table+8". */
struct short_text side_text(const struct side *side);

#endif
