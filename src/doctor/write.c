/* The findings as text or JSON. */
#include "base/error.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "doctor/findings.h"

#include <stallmap/sample.h>

enum { LINE_WIDTH = 100, DETAIL_COLUMN = 24 };

static const char *verdict_word(const struct check_result *finding)
{
    static const char *const words[] = {"works", "absent", "refused", "failed", "untried"};
    if (finding->test && finding->verdict != STALLMAP_VERDICT_UNTRIED)
        return finding->verdict == STALLMAP_VERDICT_WORKS ? "pass" : "fail";
    return words[finding->verdict];
}

/* The first that opens; NULL if there is none. */
static const struct check_result *best_method(const struct stallmap_findings *findings,
                                              enum stallmap_method from)
{
    for (enum stallmap_method method = from; method <= STALLMAP_METHOD_SIGNAL; method++)
        VEC_EACH (finding, &findings->list)
            if (strcmp(finding->name, stallmap_method_name(method)) == 0 &&
                finding->verdict != STALLMAP_VERDICT_ABSENT && finding->verdict != STALLMAP_VERDICT_REFUSED)
                return finding;
    return NULL;
}

static json_t *as_json(const struct stallmap_findings *findings)
{
    json_t *checks = json_array();
    VEC_EACH (finding, &findings->list)
        checks =
            append(checks, json_pack("{s:s, s:s?, s:s, s:o}", "name", finding->name, "test", finding->test,
                                     "status", verdict_word(finding), "detail", json_text(finding->detail)));
    const struct check_result *best = best_method(findings, STALLMAP_METHOD_IBS);
    return json_pack("{s:o, s:o, s:s?, s:o}", "cpu", json_text(findings->cpu.id), "kernel",
                     json_text(findings->kernel), "method", best ? best->name : NULL, "checks", checks);
}

static size_t count_verdicts(const struct check_result *first, const struct check_result *end,
                             enum stallmap_verdict verdict)
{
    size_t count = 0;
    for (; first < end; first++)
        count += first->verdict == verdict;
    return count;
}

/* A line for each name, short enough to paste into a bug report. */
static void write_table(const struct stallmap_findings *findings, FILE *out)
{
    const struct check_result *first = findings->list.items, *end = first + findings->list.count;
    for (const struct check_result *next = first; first < end; first = next) {
        while (next < end && strcmp(next->name, first->name) == 0)
            next++;
        size_t passed = count_verdicts(first, next, STALLMAP_VERDICT_WORKS),
               failed = count_verdicts(first, next, STALLMAP_VERDICT_FAILED);
        if (passed + failed)
            fprintf(out, "  %-12s %zu of %zu", first->name, passed, passed + failed);
        else
            fprintf(out, "  %-12s %s", first->name, verdict_word(first));
        for (const char *joint = "; failed: "; first < next; first++) {
            if (first->verdict != STALLMAP_VERDICT_FAILED)
                continue;
            fprintf(out, "%s%s", joint, first->test ? first->test : "sampling");
            joint = ", ";
        }
        fputc('\n', out);
    }
}

static void write_conclusion(const struct stallmap_findings *findings, FILE *out)
{
    const struct check_result *best = best_method(findings, STALLMAP_METHOD_IBS);
    const struct check_result *first = findings->list.items, *end = first + findings->list.count;
    const struct check_result *timer = best_method(findings, STALLMAP_METHOD_TIMER);
    size_t passed = count_verdicts(first, end, STALLMAP_VERDICT_WORKS),
           failed = count_verdicts(first, end, STALLMAP_VERDICT_FAILED);
    if (findings->selftest && failed)
        fprintf(out, "%zu passed, %zu failed. Please report this with `stallmap doctor --capture DIR`.\n",
                passed, failed);
    else if (findings->selftest)
        fprintf(out, "%zu passed, none failed.\n", passed);
    else if (!best)
        fputs("No sampling method works here.\n", out);
    else if (timer && timer != best && timer->verdict != STALLMAP_VERDICT_FAILED)
        fprintf(out, "`stallmap run` %s take time from the %s, and levels and latencies from %s%s.\n",
                findings_may_try(findings) ? "will" : "should", timer->name, best->name,
                best->verdict == STALLMAP_VERDICT_FAILED ? ", which failed" : "");
    else if (best->verdict == STALLMAP_VERDICT_FAILED)
        fprintf(out, "`stallmap run` would take %s, which failed: choose another with --method.\n",
                best->name);
    else
        fprintf(out, "`stallmap run` %s sample by %s.\n", findings_may_try(findings) ? "will" : "should",
                best->name);
}

static void write_machine(const struct stallmap_findings *findings, FILE *out)
{
    fprintf(out, "CPU %s, Linux %s\n\n", printable(findings->cpu.id).text,
            findings->kernel ? printable(findings->kernel).text : "unknown");
}

static void write_text(const struct stallmap_findings *findings, FILE *out)
{
    if (!findings->selftest)
        write_machine(findings, out);
    VEC_EACH (finding, &findings->list) {
        int column = fprintf(out, "  %-12s %-8s", finding->name, verdict_word(finding));
        if (finding->test)
            column += fprintf(out, " %s:", finding->test);
        write_wrapped(out, finding->detail, (size_t)MAX(column, 0), DETAIL_COLUMN, LINE_WIDTH);
    }
    fputc('\n', out);
    if (findings->selftest) {
        fprintf(out, "stallmap %s, ", stallmap_version());
        write_machine(findings, out);
        write_table(findings, out);
        fputc('\n', out);
    }
    write_conclusion(findings, out);
}

int stallmap_findings_write(const struct stallmap_findings *findings, enum stallmap_format format, FILE *out,
                            struct stallmap_error *error)
{
    if (format == STALLMAP_FORMAT_JSON)
        return json_write(as_json(findings), false, out, error);
    if (format != STALLMAP_FORMAT_TEXT)
        return fail(error, EINVAL, "findings can be written as text or JSON");
    write_text(findings, out);
    return output_finish(out, error);
}
