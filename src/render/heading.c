/* What every text report begins and ends with. */
#include "render/render.h"

enum { USUAL_COLUMNS = 100, COLUMNS_MIN = 60, COLUMNS_MAX = 200 };

size_t page_columns(uint32_t wanted)
{
    return wanted ? MIN(MAX(wanted, COLUMNS_MIN), COLUMNS_MAX) : USUAL_COLUMNS;
}

size_t put_wrapped(const struct page *page, size_t indent, const char *untrusted)
{
    char text[4096];
    const char *rest = stallmap_printable(untrusted, text, sizeof text);
    size_t lines = 0;
    for (; *rest; lines++) {
        size_t margin = lines ? indent + 2 : indent, room = page->columns - margin, length = strlen(rest);
        if (text_columns(rest) > room) {
            const char *space = memrchr(rest, ' ', room + 1);
            length = (size_t)((space && space > rest ? space : strchrnul(rest + 1, ' ')) - rest);
        }
        if (page->out)
            fprintf(page->out, "%*s%.*s\n", (int)margin, "", (int)length, rest);
        rest += length + strspn(rest + length, " ");
    }
    return lines;
}

static struct short_text counted(uint64_t count, const char *noun)
{
    return phrase("%s %s%s", count_text(count).text, noun, count == 1 ? "" : "s");
}

static struct short_text method_text(const struct stallmap_profile *profile)
{
    const struct run_entry *run = &profile->run;
    const char *method = stallmap_method_name(run->method);
    if (run->method == STALLMAP_METHOD_EVENT)
        return phrase("of %s", run->reason ? run->reason : "an unnamed event");
    if (!run->reason)
        return phrase("by %s", method);
    /* For an imported file the reason is a list of event names. */
    bool fell_back = strchr(run->reason, ' ') && !strchr(run->reason, '/') &&
                     (run->method == STALLMAP_METHOD_TIMER || run->method == STALLMAP_METHOD_SIGNAL);
    return phrase("by %s (%s%s)", method, run->reason,
                  fell_back && !strstr(run->reason, "doctor") ? ": see `stallmap doctor`" : "");
}

size_t put_heading(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    const struct totals_entry *totals = &profile->totals;
    char line[2048];
    snprintf(line, sizeof line, "stallmap: %.1f s, %s%s%s, %s %s", (double)totals->elapsed / (double)SECOND,
             profile->inputs.count > 1
                 ? counted(profile->inputs.count, profile->run.rank ? "rank" : "file").text
                 : "",
             profile->inputs.count > 1 ? ", " : "", counted(profile->sampled_threads, "thread").text,
             counted(profile->samples.count, "sample").text, method_text(profile).text);
    size_t lines = put_wrapped(page, 0, line);
    struct short_text cpu = {""}, lost = {""}, throttled = {""};
    if (totals->has_cpu_time)
        cpu = phrase("CPU time: %.2f s user, and %.2f s in the kernel%s. ",
                     (double)totals->user_time / (double)SECOND, (double)totals->system_time / (double)SECOND,
                     profile->run.method == STALLMAP_METHOD_SIGNAL ? "; a page fault counts at its access"
                                                                   : " that samples leave out");
    if (totals->lost)
        lost = phrase("%s lost. ", counted(totals->lost, "sample").text);
    if (totals->throttled)
        throttled = phrase("The kernel throttled sampling %s. ", counted(totals->throttled, "time").text);
    int length = snprintf(line, sizeof line, "%s%s%s", cpu.text, lost.text, throttled.text);
    line[MAX(length, 1) - 1] = '\0';
    lines += put_wrapped(page, 0, line);
    if (page->out)
        putc('\n', page->out);
    return lines + 1;
}

void put_advice_on(const struct page *page, const char *word)
{
    VEC_EACH (advice, &page->profile->advice) {
        if (!strstr(advice_kind_name(advice->kind), word))
            continue;
        putc('\n', page->out);
        struct advice_text text = advice_text(page->profile, advice);
        put_wrapped(page, 0, text.evidence);
        put_wrapped(page, 2, text.remedy);
    }
}

size_t put_notes(const struct page *page, size_t most)
{
    const message_list *notes = &page->profile->notes;
    if (!notes->count)
        return 0;
    if (page->out)
        putc('\n', page->out);
    size_t lines = 1, shown = notes->count > most ? most : notes->count;
    for (size_t i = 0; i < shown; i++)
        lines += put_wrapped(page, 0, notes->items[i]);
    if (shown < notes->count)
        lines += put_wrapped(
            page, 0,
            phrase("%s: see `stallmap report --by code`.", counted(notes->count - shown, "more note").text)
                .text);
    return lines;
}
