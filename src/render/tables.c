/* The views that are no more than a list: objects, cache lines, threads and single samples. */
#include "render/render.h"

void list_objects(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {.key = "name"},          {.key = "kind"},
        {.key = "type"},          {.key = "share"},
        {.key = "samples"},       {.key = "weight"},
        {.key = "remote_share"},  {.key = "pattern"},
        {.key = "stride"},        {.key = "footprint_bytes"},
        {.key = "site_function"}, {.key = "site_file"},
        {.key = "site_line"},     {.key = "function"},
        {.key = "file"},          {.key = "line"},
        {.key = "variable"},      {.key = "allocated_bytes"},
        {.key = "blocks"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->sampled_objects && sheet_has_room(sheet); i++) {
        const struct object *object = profile->objects.items[i];
        sheet_text(sheet, object->name);
        sheet_text(sheet, stallmap_object_kind_name(object->kind));
        sheet_text(sheet, object->type ? object->type->name : NULL);
        sheet_share(sheet, share_of(profile, object->samples));
        sheet_count(sheet, object->samples.count);
        sheet_count_if(sheet, object->hardware.with_latency, object->hardware.latency);
        sheet_share(sheet, remote_share(object));
        sheet_text(sheet, pattern_name(object->behaviour.pattern));
        sheet_count_if(sheet, object->behaviour.stride, object->behaviour.stride);
        sheet_count_if(sheet, object->behaviour.footprint, object->behaviour.footprint);
        sheet_frame(sheet, object->site_count ? object->site : NULL);
        sheet_frame(sheet, object->uses->key.location->own);
        sheet_text(sheet, object->variable);
        sheet_count_if(sheet, object->blocks, object->allocated_bytes);
        sheet_count_if(sheet, object->blocks, object->blocks);
    }
}

void list_lines(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5},   {"samples", "samples", 8}, {"address", "line", 18}, {"writes", "writes", 7},
        {"weight", "weight", 9}, {"hitm", "HITM", 5},       {"tid", NULL, 0},        {NULL, "thread", 7},
        {.key = "object"},       {NULL, "data", FLEXIBLE},  {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->lines.count && sheet_has_room(sheet); i++) {
        const struct cache_line *line = &profile->lines.items[i];
        sheet_share(sheet, share_of(profile, line->samples));
        sheet_count(sheet, line->samples.count);
        sheet_hex(sheet, true, line->key.number * profile->run.line_size);
        sheet_count(sheet, line->writes);
        sheet_count_if(sheet, line->object->hardware.with_latency, line->latency);
        sheet_count_if(sheet, profile->hardware.hitm, line->hitm);
        sheet_count_if(sheet, line->tid, line->tid);
        sheet_text(sheet, line->tid ? phrase("%u", line->tid).text : "several");
        sheet_object_index(sheet, line->object);
        sheet_text(sheet, line->object->name);
        sheet_text(sheet, line->object->label);
        sheet_text(sheet, line->object->variable);
    }
}

void list_sampled_threads(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5}, {"samples", "samples", 8},     {"pid", "process", 7},
        {"tid", "thread", 7},  {"name", "name", -15},         {"object_share", "of it", 5},
        {.key = "object"},     {NULL, "waits for", FLEXIBLE}, {.key = "rank"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->listed_threads && sheet_has_room(sheet); i++) {
        const struct profile_thread *thread = profile->threads.items[i];
        sheet_share(sheet, share_of(profile, thread->samples));
        sheet_count(sheet, thread->samples.count);
        sheet_count(sheet, thread->pid);
        sheet_count(sheet, thread->tid);
        sheet_text(sheet, thread->name);
        sheet_share(sheet, thread->hottest ? fraction_of(thread->samples, thread->hottest_samples) : NAN);
        sheet_object_index(sheet, thread->hottest);
        sheet_text(sheet, thread->hottest ? thread->hottest->name : NULL);
        sheet_text(sheet, thread->hottest ? thread->hottest->label : NULL);
        sheet_text(sheet, profile->inputs.items[thread->input].rank);
    }
}

static int put_sample(void *context, const struct named_sample *sample, struct stallmap_error *error)
{
    struct sheet *sheet = context;
    if (!sheet_has_room(sheet))
        return 0;
    static const char *const accesses[] = {NULL, "read", "write", "modify"};
    const struct sample_entry *entry = sample->entry;
    const struct location *location = sample->location;
    bool exact = entry->finding == FINDING_EXACT, has_object = exact || entry->finding == FINDING_BASE_ONLY;
    sheet_count(sheet, entry->time);
    sheet_count(sheet, sample->thread->pid);
    sheet_count(sheet, sample->thread->tid);
    sheet_count_if(sheet, entry->cpu != STALLMAP_NO_CPU, entry->cpu);
    sheet_text(sheet, finding_name(entry->finding));
    sheet_hex(sheet, exact, entry->place.address);
    sheet_count_if(sheet, entry->size, entry->size);
    sheet_text(sheet, entry->flags & STALLMAP_SAMPLE_FETCH
                          ? "fetch"
                          : accesses[entry->flags / STALLMAP_SAMPLE_READ % 4]);
    sheet_count_if(sheet, entry->flags & STALLMAP_SAMPLE_LATENCY, entry->latency);
    sheet_text(sheet, entry->level ? stallmap_level_name(entry->level) : NULL);
    sheet_text(sheet, entry->tlb ? stallmap_tlb_name(entry->tlb) : NULL);
    sheet_count_if(sheet, entry->level, (entry->flags & STALLMAP_SAMPLE_HITM) != 0);
    sheet_count_if(sheet, exact && entry->place.node, entry->place.node - 1);
    sheet_text(sheet, has_object ? sample->object->name : NULL);
    sheet_count_if(sheet, exact && entry->place.extent, entry->place.offset);
    sheet_frame(sheet, location->own);
    sheet_text(sheet, location->module);
    sheet_hex(sheet, true, location->offset);
    sheet_text(sheet, location->instruction);
    return ferror(sheet->out) ? output_finish(sheet->out, error) : 0;
}

int list_samples(const struct stallmap_profile *profile, struct sheet *sheet, struct stallmap_error *error)
{
    static const struct column columns[] = {
        {"time", "nanoseconds", 16},
        {.key = "pid"},
        {"tid", "thread", 7},
        {.key = "cpu"},
        {.key = "finding"},
        {"address", "address", 16},
        {.key = "size"},
        {"access", "access", -6},
        {.key = "weight"},
        {.key = "level"},
        {.key = "tlb"},
        {.key = "hitm"},
        {.key = "node"},
        {"object", "data", FLEXIBLE},
        {.key = "offset"},
        {"function", "function", FLEXIBLE},
        {.key = "file"},
        {.key = "line"},
        {.key = "module"},
        {.key = "module_offset"},
        {.key = "instruction"},
    };
    sheet_begin(sheet, columns);
    return profile_replay(profile, put_sample, sheet, error);
}
