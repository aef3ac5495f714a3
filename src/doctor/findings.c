#include "doctor/findings.h"

#include "base/error.h"
#include "base/sized.h"
#include "machine/files.h"

int findings_gather(const struct stallmap_doctor_options *options, void (*checks)(struct stallmap_findings *),
                    struct stallmap_findings **findings, struct stallmap_error *error)
{
    struct stallmap_doctor_options ours;
    TRY(sized_read(&ours, sizeof ours, options, error));
    struct stallmap_findings *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    made->options = ours;
    made->cpu = cpu_identify(ours.machine);
    made->kernel = machine_read(ours.machine, "/proc/sys/kernel/osrelease");
    checks(made);
    if (made->out_of_memory) {
        stallmap_findings_free(made);
        return fail_memory(error);
    }
    *findings = made;
    return 0;
}

void stallmap_findings_free(struct stallmap_findings *findings)
{
    if (!findings)
        return;
    VEC_EACH (finding, &findings->list)
        free(finding->detail);
    vec_free(&findings->list);
    free(findings->kernel);
    free(findings);
}

void findings_add(struct stallmap_findings *findings, const char *name, const char *test,
                  enum stallmap_verdict verdict, const char *format, ...)
{
    struct check_result finding = {name, test, FORMAT_NEW(format), verdict};
    if (!finding.detail || !vec_push(&findings->list, finding)) {
        free(finding.detail);
        findings->out_of_memory = true;
    }
}

void findings_add_error(struct stallmap_findings *findings, const char *name,
                        const struct stallmap_error *error)
{
    bool absent = error->code == ENODEV || error->code == ENOENT;
    findings_add(findings, name, NULL, absent ? STALLMAP_VERDICT_ABSENT : STALLMAP_VERDICT_REFUSED, "%s",
                 error->message);
}

int findings_open_tracker(const struct stallmap_findings *findings, bool sampling, struct tracker **tracker,
                          struct stallmap_error *error)
{
    TRY(tracker_open(findings->options.tracker, tracker, error));
    int status = sampling ? tracker_sample_by_signal(*tracker, 0, error) : 0;
    if (status < 0)
        tracker_close(*tracker);
    return status;
}

bool findings_may_try(const struct stallmap_findings *findings)
{
    return machine_is_live(findings->options.machine) && !findings->options.dry_run;
}

bool stallmap_findings_get(const struct stallmap_findings *findings, size_t index,
                           struct stallmap_finding *finding)
{
    if (index >= findings->list.count)
        return false;
    const struct check_result *found = &findings->list.items[index];
    struct stallmap_finding ours = {sizeof ours, found->name, found->test, found->detail, found->verdict};
    sized_write(finding, &ours, sizeof ours);
    return true;
}
