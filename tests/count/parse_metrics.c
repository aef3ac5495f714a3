/* Reads one expression a line, and prints its value when every name stands for its own length. */
#include "count/expression.h"

int main(void)
{
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        struct metric_expression expression;
        struct stallmap_error error;
        int status = expression_parse(line, &expression, &error);
        VEC_EACH (term, &expression.terms)
            if (term->name)
                term->value = (double)strlen(term->name);
        if (status)
            printf("error: %s\n", error.message);
        else
            printf("%.17g\n", expression_evaluate(&expression));
        expression_free(&expression);
    }
}
