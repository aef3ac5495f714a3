/* Metric expressions: whatever parses is a well-formed tree that evaluates. */
#include "fuzz.h"

#include "count/expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    struct metric_expression expression;
    struct stallmap_error error = {0};
    if (expression_parse(text, &expression, &error) < 0) {
        FUZZ_CHECK(*error.message);
        expression_free(&expression);
        return 0;
    }
    size_t operands = 0;
    for (size_t i = 0; i < expression.terms.count; i++) {
        struct expression_term *term = &expression.terms.items[i];
        for (size_t operand = 0; operand < term->operand_count; operand++, operands++)
            FUZZ_CHECK(term->operands[operand] < i);
        if (term->name)
            term->value = (double)strlen(term->name) - 2;
    }
    FUZZ_CHECK(operands + 1 == expression.terms.count);
    expression_mark_needed(&expression);
    FUZZ_CHECK(expression.terms.items[operands].needed);
    expression_free(&expression);
    return 0;
}
