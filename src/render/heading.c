/* What every text report begins with: the run, and where its CPU time went. */
#include "analyze/hardware.h"
#include "render/render.h"

static struct short_text method_text(const struct stallmap_profile *profile)
{
    const struct run_entry *run = &profile->run;
    const char *method = stallmap_method_name(run->method);
    const char *event = profile->primary ? profile->primary->event : NULL;
    if (event)
        return run->method == STALLMAP_METHOD_EVENT ? phrase("of %s", event)
                                                    : phrase("by %s (%s)", method, event);
    if (run->method == STALLMAP_METHOD_EVENT)
        return phrase("of %s", run->reason ?: "an unnamed event");
    if (!run->reason)
        return phrase("by %s", method);
    /* For an imported file the reason is a list of event names. */
    bool fell_back = strchr(run->reason, ' ') && !strchr(run->reason, '/') &&
                     (run->method == STALLMAP_METHOD_TIMER || run->method == STALLMAP_METHOD_SIGNAL);
    return phrase("by %s (%s%s)", method, run->reason,
                  fell_back && !strstr(run->reason, "doctor") ? ": see `stallmap doctor`" : "");
}

/* " and 3,900 by ibs" */
static struct short_text second_method_text(const struct stallmap_profile *profile)
{
    const struct sampler *sampler = hardware_sampler(profile);
    return sampler && !sampler->primary
               ? phrase(" and %s by %s", count_text(profile->hardware.samples.count).text,
                        stallmap_method_name(sampler->method))
               : NO_TEXT;
}

/* For samples that are not of time, or none at all. */
static struct short_text totals_text(const struct stallmap_profile *profile)
{
    const struct totals_entry *totals = &profile->totals;
    struct short_text shares = NO_TEXT;
    if (profile->time.by_latency)
        shares = phrase("Data is ranked by its share of the latency, not of time.");
    else if (!samples_time(profile))
        shares = phrase("Shares are of %s, not of time.", share_noun(profile));
    if (!totals->has_cpu_time)
        return shares;
    return phrase("CPU time: %.2f s user, and %.2f s in the kernel.%s%s", seconds_in(totals->user_time),
                  seconds_in(totals->system_time), *shares.text ? " " : "", shares.text);
}

static int by_part_weight(const void *a, const void *b, void *parts)
{
    const double *weights = parts;
    enum time_part one = *(const enum time_part *)a, other = *(const enum time_part *)b;
    return weights[one] != weights[other] ? COMPARE(weights[other], weights[one]) : COMPARE(one, other);
}

/* "CPU time 7.9 s: 41% at data, 30% page faults, 29% computing" */
static struct short_text time_text(const struct stallmap_profile *profile)
{
    static const char *const words[TIME_PARTS] = {"at data",  "page faults", "other kernel", "allocator",
                                                  "spinning", "computing",   "stallmap",     "unknown"};
    const struct time_division *time = &profile->time;
    enum time_part order[TIME_PARTS];
    for (enum time_part part = 0; part < TIME_PARTS; part++)
        order[part] = part;
    qsort_r(order, TIME_PARTS, sizeof *order, by_part_weight, (void *)time->parts);
    struct short_text text = phrase("%s %s s:", time->without_kernel ? "User CPU time" : "CPU time",
                                    decimal_text(time->seconds, time->seconds < 0.995 ? 2 : 1).text);
    bool marked = false;
    for (size_t i = 0; i < TIME_PARTS && time_share(profile, time->parts[order[i]]) >= 0.005; i++) {
        bool estimate = time->estimated && (order[i] == TIME_PAGE_FAULTS || order[i] == TIME_KERNEL);
        text = phrase("%s%s %s%s %s", text.text, i ? "," : "", estimate ? "~" : "",
                      percent_text(time_share(profile, time->parts[order[i]])).text, words[order[i]]);
        marked |= estimate;
    }
    return phrase("%s%s", text.text, marked ? " (~ estimated)" : "");
}

size_t put_heading(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    const struct totals_entry *totals = &profile->totals;
    double overhead = estimated_overhead(profile);
    struct short_text inputs = counted(profile->inputs.count, profile->run.rank ? "rank" : "file"),
                      cost = phrase(", about %s overhead", percent_text(fmax(0.01, overhead)).text);
    size_t lines = put_wrapped(
        page, 0, "stallmap: %s s, %s%s, %s %s%s%s", decimal_text(seconds_in(totals->elapsed), 1).text,
        profile->inputs.count > 1 ? phrase("%s, ", inputs.text).text : "",
        counted(profile->listed_threads, "thread").text,
        counted(profile->samples.count + profile->time.kernel_samples, "sample").text,
        method_text(profile).text, second_method_text(profile).text, isnan(overhead) ? "" : cost.text);
    if (profile->options.focus)
        lines +=
            put_wrapped(page, 0, "Only what involves %s, which is %s of the %s. Shares are of that part.",
                        printable_within(profile->options.focus, 60).text,
                        percent_text(profile->time.focus_share).text, share_noun(profile));
    lines +=
        put_wrapped(page, 0, "%s", (profile->time.known ? time_text(profile) : totals_text(profile)).text);
    struct short_text lost = phrase("%s lost.", counted(totals->lost, "sample").text),
                      throttled = phrase("The kernel throttled sampling %s.",
                                         counted(totals->throttled, "time").text);
    lines +=
        put_wrapped(page, 0, "%s%s%s", totals->lost ? lost.text : "",
                    totals->lost && totals->throttled ? " " : "", totals->throttled ? throttled.text : "");
    return lines + put_blank_line(page);
}
