#include "count/expression.h"

#include "base/error.h"
#include "base/text.h"

#include <math.h>

#define DIGITS "0123456789"
#define SPACES " \t\r\n"

/* From the loosest to the tightest. */
static const char *const binary_levels[] = {"|", "^", "&", "<>", "+-", "*/%"};

static const struct function {
    const char *name;
    enum term_kind kind;
} functions[] = {
    {"min", TERM_MIN},
    {"max", TERM_MAX},
    {"d_ratio", TERM_RATIO},
    {"has_event", TERM_HAS_EVENT},
    {"source_count", TERM_SOURCE_COUNT},
    {"strcmp_cpuid_str", TERM_CPU_IS},
};

/* Each parse_ function appends its result as the last term. */
struct expression_parser {
    const char *text, *at;
    unsigned depth;
    struct metric_expression *expression;
    struct stallmap_error *error;
};

static int parse_choice(struct expression_parser *parser);

static void advance(struct expression_parser *parser, size_t length)
{
    parser->at += length;
    parser->at += strspn(parser->at, SPACES);
}

static int expected(const struct expression_parser *parser, const char *what)
{
    if (!*parser->at)
        return fail(parser->error, EINVAL, "expected %s at the end", what);
    return fail(parser->error, EINVAL, "expected %s at column %td, before '%.20s'", what,
                parser->at - parser->text + 1, parser->at);
}

static int expect(struct expression_parser *parser, char symbol)
{
    if (*parser->at != symbol)
        return expected(parser, (char[]){'\'', symbol, '\'', '\0'});
    advance(parser, 1);
    return 0;
}

static size_t last_term(const struct expression_parser *parser)
{
    return parser->expression->terms.count - 1;
}

static int add_term(struct expression_parser *parser, struct expression_term term)
{
    return vec_push(&parser->expression->terms, term) ? 0 : fail_memory(parser->error);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    for (;;) {
        char next = text[length];
        if (next == '\\' && text[length + 1] && strchr("-,=", text[length + 1]))
            length += 2;
        else if (((next | ' ') >= 'a' && (next | ' ') <= 'z') || (next && strchr(DIGITS "_.:@?", next)))
            length++;
        else
            return length;
    }
}

static size_t number_length(const char *text)
{
    size_t whole = strspn(text, DIGITS), fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    if (!whole && !fraction)
        return 0;
    size_t length = whole + (text[whole] == '.') + fraction;
    if (text[length] != 'e' && text[length] != 'E')
        return length;
    size_t digits_at = length + 1 + (text[length + 1] == '-' || text[length + 1] == '+');
    size_t exponent = strspn(text + digits_at, DIGITS);
    return exponent ? digits_at + exponent : length;
}

static bool at_word(const struct expression_parser *parser, const char *word)
{
    return starts_with(parser->at, word) && name_length(parser->at) == strlen(word);
}

static int parse_name(struct expression_parser *parser, enum term_kind kind)
{
    size_t length = name_length(parser->at);
    if (!length || at_word(parser, "if") || at_word(parser, "else"))
        return expected(parser, kind == TERM_NAME ? "a number, a name or '('" : "a name");
    char *name = arena_array(&parser->expression->names, length + 1, 1);
    if (!name)
        return fail_memory(parser->error);
    for (size_t from = 0, to = 0; from < length; from++)
        if (parser->at[from] != '\\')
            name[to++] = (char)(parser->at[from] == '@' ? '/' : parser->at[from]);
    advance(parser, length);
    return add_term(parser, (struct expression_term){.kind = kind, .name = name, .value = NAN});
}

// NOLINTBEGIN(misc-no-recursion): DEEPEST_EXPRESSION bounds it
static int parse_call(struct expression_parser *parser, const struct function *function)
{
    advance(parser, strlen(function->name));
    TRY(expect(parser, '('));
    if (function->kind < TERM_NUMBER) {
        TRY(parse_name(parser, function->kind));
        return expect(parser, ')');
    }
    TRY(parse_choice(parser));
    size_t first = last_term(parser);
    TRY(expect(parser, ','));
    TRY(parse_choice(parser));
    TRY(expect(parser, ')'));
    return add_term(parser, (struct expression_term){.kind = function->kind,
                                                     .operands = {first, last_term(parser)},
                                                     .operand_count = 2});
}

static int parse_primary(struct expression_parser *parser)
{
    if (*parser->at == '(') {
        advance(parser, 1);
        TRY(parse_choice(parser));
        return expect(parser, ')');
    }
    if (*parser->at == '#') {
        parser->at++;
        return parse_name(parser, TERM_LITERAL);
    }
    size_t length = number_length(parser->at);
    if (length && length >= name_length(parser->at)) {
        double value = strtod(parser->at, NULL);
        advance(parser, length);
        return add_term(parser, (struct expression_term){.kind = TERM_NUMBER, .value = value});
    }
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (at_word(parser, functions[i].name))
            return parse_call(parser, &functions[i]);
    return parse_name(parser, TERM_NAME);
}

static int parse_signed(struct expression_parser *parser)
{
    bool negative = false;
    for (; *parser->at == '-'; advance(parser, 1))
        negative = !negative;
    TRY(parse_primary(parser));
    if (!negative)
        return 0;
    return add_term(parser, (struct expression_term){
                                .kind = TERM_NEGATE, .operands = {last_term(parser)}, .operand_count = 1});
}

static int parse_binary(struct expression_parser *parser, size_t level)
{
    if (level == COUNT_OF(binary_levels))
        return parse_signed(parser);
    TRY(parse_binary(parser, level + 1));
    while (*parser->at && strchr(binary_levels[level], *parser->at)) {
        struct expression_term term = {
            .kind = TERM_BINARY, .symbol = *parser->at, .operands = {last_term(parser)}, .operand_count = 2};
        advance(parser, 1);
        TRY(parse_binary(parser, level + 1));
        term.operands[1] = last_term(parser);
        TRY(add_term(parser, term));
    }
    return 0;
}

static int parse_choice(struct expression_parser *parser)
{
    if (++parser->depth > DEEPEST_EXPRESSION)
        return fail(parser->error, E2BIG, "it nests more than %d deep at column %td", DEEPEST_EXPRESSION,
                    parser->at - parser->text + 1);
    TRY(parse_binary(parser, 0));
    if (at_word(parser, "if")) {
        struct expression_term term = {
            .kind = TERM_CHOICE, .operands = {last_term(parser)}, .operand_count = 3};
        advance(parser, strlen("if"));
        TRY(parse_binary(parser, 0));
        term.operands[1] = last_term(parser);
        if (!at_word(parser, "else"))
            return expected(parser, "'else'");
        advance(parser, strlen("else"));
        TRY(parse_choice(parser));
        term.operands[2] = last_term(parser);
        TRY(add_term(parser, term));
    }
    parser->depth--;
    return 0;
}
// NOLINTEND(misc-no-recursion)

int expression_parse(const char *text, struct metric_expression *expression, struct stallmap_error *error)
{
    USE_C_LOCALE();
    *expression = (struct metric_expression){0};
    if (strnlen(text, LONGEST_EXPRESSION + 1) > LONGEST_EXPRESSION)
        return fail(error, E2BIG, "it is longer than %d bytes", LONGEST_EXPRESSION);
    struct expression_parser parser = {.text = text, .at = text, .expression = expression, .error = error};
    advance(&parser, 0);
    TRY(parse_choice(&parser));
    return *parser.at ? expected(&parser, "an operator") : 0;
}

void expression_free(struct metric_expression *expression)
{
    vec_free(&expression->terms);
    arena_free(&expression->names);
}

/* As in the kernel's tools, the bit operators are logical and a remainder is one of whole numbers. */
static double apply(char symbol, double a, double b)
{
    switch (symbol) {
    case '|':
        return a != 0 || b != 0;
    case '^':
        return (a != 0) != (b != 0);
    case '&':
        return a != 0 && b != 0;
    case '<':
        return a < b;
    case '>':
        return a > b;
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return b == 0 ? NAN : a / b;
    default:
        return fmod(trunc(a), trunc(b));
    }
}

static double value_of(const struct expression_term *term, const struct expression_term *terms)
{
    double a = terms[term->operands[0]].value, b = terms[term->operands[1]].value;
    if (term->kind == TERM_NEGATE)
        return -a;
    if (term->kind == TERM_CHOICE)
        return isnan(b) ? NAN : b != 0 ? a : terms[term->operands[2]].value;
    if (isnan(a) || isnan(b))
        return NAN;
    if (term->kind == TERM_RATIO)
        return b == 0 ? 0 : a / b;
    return term->kind == TERM_MIN   ? MIN(a, b)
           : term->kind == TERM_MAX ? MAX(a, b)
                                    : apply(term->symbol, a, b);
}

double expression_evaluate(struct metric_expression *expression)
{
    double result = NAN;
    VEC_EACH (term, &expression->terms) {
        if (term->operand_count)
            term->value = value_of(term, expression->terms.items);
        result = term->value;
    }
    return result;
}

void expression_mark_needed(struct metric_expression *expression)
{
    struct expression_term *terms = expression->terms.items;
    expression_evaluate(expression);
    for (size_t i = 0; i < expression->terms.count; i++)
        terms[i].needed = i + 1 == expression->terms.count;
    for (size_t i = expression->terms.count; i-- > 0;) {
        const struct expression_term *term = &terms[i];
        for (size_t operand = 0; operand < term->operand_count; operand++)
            terms[term->operands[operand]].needed = term->needed;
        double condition = term->kind == TERM_CHOICE ? terms[term->operands[1]].value : NAN;
        if (!isnan(condition))
            terms[term->operands[condition != 0 ? 2 : 0]].needed = false;
    }
}
