/* Metric expressions in the format of the Linux kernel's pmu-events. NAN stands for "not known". */
#ifndef COUNT_EXPRESSION_H
#define COUNT_EXPRESSION_H

#include "base/arena.h"
#include "base/vec.h"

#include <stallmap/base.h>

enum { LONGEST_EXPRESSION = 1 << 20, DEEPEST_EXPRESSION = 200 };

enum term_kind {
    /* These have a name, and the caller supplies their value. */
    TERM_NAME, /* an event or another metric */
    TERM_LITERAL,
    TERM_HAS_EVENT,
    TERM_SOURCE_COUNT,
    TERM_CPU_IS,

    TERM_NUMBER,
    TERM_NEGATE,
    TERM_BINARY,
    TERM_MIN,
    TERM_MAX,
    TERM_RATIO,
    TERM_CHOICE, /* its operands are: if true, the condition, if false */
};

struct expression_term {
    enum term_kind kind;
    char symbol;      /* of a binary operator */
    const char *name; /* with "/" for "@", and no backslashes or "#" */
    size_t operands[3], operand_count;
    double value;
    bool needed;
    /* The caller's own. */
    int source;
    size_t index;
};

/* Operands come before the terms that use them, and the last term is the result. */
struct metric_expression {
    VEC(struct expression_term) terms;
    struct arena names;
};

/* To be freed even after a failure. A message gives the column and the cause. */
int expression_parse(const char *text, struct metric_expression *expression, struct stallmap_error *error);
void expression_free(struct metric_expression *expression);

double expression_evaluate(struct metric_expression *expression);
/* Evaluates, and sets `needed` on all terms but those in a branch that a known condition rules out. */
void expression_mark_needed(struct metric_expression *expression);

#endif
