/* The JSON report. Keys are only ever added: docs/json.md lists them. */
#include "analyze/hardware.h"
#include "base/json_parts.h"
#include "render/render.h"

enum { CODE_PER_OBJECT = 32, FIELDS_PER_OBJECT = 256 };

static json_t *seconds_json(bool measured, uint64_t nanoseconds)
{
    return json_measure(measured ? seconds_in(nanoseconds) : NAN);
}

json_t *frame_json(const struct frame *frame)
{
    return JSON_OBJECT({"function", json_text(frame->function)}, {"file", json_text(frame->file)},
                       {"line", unless_zero(frame->line)});
}

json_t *frames_json(const struct frame *frames, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = append(list, frame_json(&frames[i]));
    return list;
}

static json_t *behaviour_json(const struct behaviour *behaviour)
{
    return JSON_OBJECT({"pattern", json_text(pattern_name(behaviour->pattern))},
                       {"stride", unless_zero(behaviour->stride)},
                       {"footprint_bytes", unless_zero(behaviour->footprint)});
}

static json_t *code_json(const struct stallmap_profile *profile, const struct object *object)
{
    json_t *list = json_array();
    for (const struct use *use = object->uses;
         use < object->uses + MIN(object->use_count, CODE_PER_OBJECT) && use->samples.count; use++) {
        const struct location *location = use->key.location;
        json_t *item =
            JSON_OBJECT({"share", json_real(share_of(profile, use->samples))},
                        {"samples", count_json(use->samples.count)}, {"inside", json_text(location->inside)},
                        {"module", json_text(location->module)}, {"offset", json_hex(location->offset)},
                        {"instruction", json_text(location->instruction)},
                        {"frames", frames_json(location->frames, location->frame_count)});
        list = append(list, with(with(frame_json(location->own), item), behaviour_json(&use->behaviour)));
    }
    return list;
}

static json_t *levels_json(const struct hardware_sums *sums)
{
    if (sums->samples.count == sums->by_level[STALLMAP_LEVEL_UNKNOWN].count)
        return json_null();
    json_t *levels = json_object();
    for (size_t level = STALLMAP_LEVEL_L1; level < LEVELS; level++)
        if (sums->by_level[level].count)
            levels = with_key(levels, stallmap_level_name((enum stallmap_level)level),
                              count_json(sums->by_level[level].count));
    return levels;
}

static json_t *hardware_json(const struct stallmap_profile *profile, const struct hardware_sums *sums)
{
    static const struct hardware_sums none;
    double share = sums && profile->hardware.latency ? sums->cycles / profile->hardware.cycles : NAN;
    sums = sums ?: &none;
    struct data_source source = data_source_of(sums);
    bool has_tlb = sums->samples.count > sums->by_tlb[STALLMAP_TLB_UNKNOWN].count;
    return JSON_OBJECT({"hardware_samples", count_if(profile->hardware.samples.count, sums->samples.count)},
                       {"weight", count_if(sums->with_latency, sums->latency)},
                       {"latency_share", json_measure(share)}, {"levels", levels_json(sums)},
                       {"tlb_misses", count_if(has_tlb, sums->by_tlb[STALLMAP_TLB_MISS].count)},
                       {"hitm", count_if(sums->samples.count && profile->hardware.hitm, sums->hitm)},
                       {"source", json_text(source.level ? stallmap_level_name(source.level) : NULL)},
                       {"source_latency", json_measure(source.latency)});
}

static json_t *fields_json(const struct stallmap_profile *profile, const struct object *object)
{
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(object->fields.count, FIELDS_PER_OBJECT); i++) {
        const struct field *field = &object->fields.items[i];
        list = append(
            list, with(JSON_OBJECT({"name", json_text(field->name)}, {"offset", count_json(field->offset)},
                                   {"share", json_real(share_of(profile, field->samples))},
                                   {"size", unless_zero(field->size)},
                                   {"samples", count_json(field->samples.count)}),
                       hardware_json(profile, field->hardware)));
    }
    return list;
}

static json_t *first_touch_json(const struct first_touch *touch)
{
    return touch ? with(JSON_OBJECT({"tid", count_json(touch->key.thread->tid)}),
                        frame_json(touch->key.location->own))
                 : json_null();
}

static json_t *spread_json(const struct stallmap_profile *profile, const struct object *object)
{
    if (profile->inputs.count < 2)
        return json_null();
    struct per_input samples = per_input_of(profile, object);
    return JSON_OBJECT({"least", count_json(samples.least)}, {"mean", json_real(samples.mean)},
                       {"most", count_json(samples.most)}, {"most_in", count_json(object->spread.most_in)});
}

static json_t *object_time_json(const struct stallmap_profile *profile, const struct object *object)
{
    const struct time_division *time = &profile->time;
    bool timed = time->known && (time->kernel_located || time->faults_located || object->kernel_weight > 0);
    return JSON_OBJECT(
        {"time_share", json_measure(time->known ? time_share(profile, object->weight) : NAN)},
        {"page_faults", count_if(time->faults_located, object->faults)},
        {"repeated_page_faults", count_if(time->faults_located, object->repeated_faults)},
        {"kernel_seconds", json_measure(timed ? object->kernel_weight / (double)SECOND : NAN)},
        {"bytes_per_second", json_count(object->bytes_per_second > 0 ? object->bytes_per_second : NAN)},
        {"hot_bytes", unless_zero(object->hot_bytes)});
}

static json_t *holder_json(const struct page *page, const struct object *object)
{
    struct short_text line = allocating_line(page, object);
    return JSON_OBJECT({"scaled", json_boolean(object->scaled)}, {"pool", json_text(object->pool_name)},
                       {"variable_type", json_text(object->variable_type)},
                       {"source_line", json_text(*line.text ? line.text : NULL)},
                       {"variable", json_text(object->variable)}, {"owner", json_text(object->owner)},
                       {"declared_in", json_text(object->declared_in)},
                       {"allocated_bytes", count_if(object->blocks, object->allocated_bytes)},
                       {"blocks", unless_zero(object->blocks)});
}

static json_t *object_json(const struct page *page, const struct object *object)
{
    const struct stallmap_profile *profile = page->profile;
    json_t *item = JSON_OBJECT(
        {"name", json_text(object->name)}, {"kind", json_text(stallmap_object_kind_name(object->kind))},
        {"type", json_text(object->type ? object->type->name : NULL)},
        {"share", json_real(share_of(profile, object->samples))},
        {"samples", count_json(object->samples.count)}, {"remote_share", json_measure(remote_share(object))},
        {"site", frames_json(object->site, object->site_count)}, {"fields", fields_json(profile, object)},
        {"code", code_json(profile, object)});
    item = with(item, behaviour_json(&object->behaviour));
    item = with(item, JSON_OBJECT({"module", json_text(object->module)},
                                  {"tid", unless_zero(object->thread ? object->thread->tid : 0)},
                                  {"size_bytes",
                                   unless_zero(object->kind == STALLMAP_OBJECT_STACK ? 0 : object->extent)},
                                  {"approximate", json_boolean(is_approximate(profile, object))},
                                  {"huge_page_share", json_measure(huge_page_share(object))},
                                  {"first_touch", first_touch_json(object->first_touch)},
                                  {"spread", spread_json(profile, object)}));
    item = with(item, hardware_json(profile, &object->hardware));
    item = with(item, object_time_json(profile, object));
    return with(item, holder_json(page, object));
}

static json_t *side_json(const struct side *side)
{
    json_t *what =
        JSON_OBJECT({"tid", count_json(side->thread->tid)}, {"object", json_text(side->object->name)},
                    {"field", json_text(side->field)}, {"offset", count_json(side->offset)},
                    {"size", unless_zero(side->size)}, {"write", json_boolean(side->write)});
    json_t *more =
        JSON_OBJECT({"variable", json_text(side->object->variable)}, {"block", unless_zero(side->block)},
                    {"pid", count_json(side->thread->pid)}, {"path", json_text(side->path)},
                    {"line_offset", count_json(side->line_offset)}, {"atomic", json_boolean(side->locked)},
                    {"samples", count_json(side->samples)}, {"watchpoint_hits", count_json(side->hits)});
    return with(with(what, frame_json(side->location->own)), more);
}

static json_t *sharing_json(const struct stallmap_profile *profile)
{
    json_t *lines = json_array();
    VEC_EACH (line, &profile->contended) {
        json_t *sides = json_array();
        for (size_t i = 0; i < line->side_count; i++)
            sides = append(sides, side_json(&line->sides[i]));
        lines = append(lines, JSON_OBJECT({"verdict", json_text(line->is_false ? "false" : "true")},
                                          {"share", json_real(share_of(profile, line->samples))},
                                          {"accesses", sides}, {"address", json_hex(line->address)},
                                          {"meetings", count_json(line->meetings)},
                                          {"hitm", count_if(profile->hardware.hitm, line->hitm)}));
    }
    return lines;
}

static json_t *pairs_json(const struct stallmap_profile *profile)
{
    json_t *pairs = json_array();
    VEC_EACH (pair, &profile->pairs)
        pairs = append(pairs, JSON_OBJECT({"tids", json_pack("[oo]", count_json(pair->key.first->tid),
                                                             count_json(pair->key.second->tid))},
                                          {"false_meetings", count_json(pair->false_meetings)},
                                          {"true_meetings", count_json(pair->true_meetings)}));
    return pairs;
}

static json_t *advice_json(const struct stallmap_profile *profile, size_t rows)
{
    json_t *list = json_array();
    for (size_t i = 0; i < advice_shown(profile, rows); i++) {
        const struct advice *advice = &profile->advice.items[i];
        const char *kind = advice_kind_name(advice->kind);
        struct advice_text text = advice_text(profile, advice);
        list = append(
            list, JSON_OBJECT({"kind", json_text(kind)},
                              {"variable", json_text(advice->object ? advice->object->variable : NULL)},
                              {"object",
                               json_text(advice->object ? advice->object->name : phrase("[%s]", kind).text)},
                              {"share", json_real(advice->share)}, {"evidence", json_text(text.evidence)},
                              {"remedy", json_text(text.remedy)}));
    }
    return list;
}

/* Loads whose time has no owner, with the objects that breakpoints saw them read. */
static json_t *unknown_json(const struct stallmap_profile *profile)
{
    enum { LOADS_MAX = 16 };
    json_t *list = json_array();
    VEC_EACH (load, &profile->uses) {
        if (!is_unowned_load(load) || json_array_size(list) == LOADS_MAX)
            continue;
        json_t *candidates = json_array(), *indices = json_array();
        VEC_EACH (use, &profile->uses)
            if (is_candidate_at(use, load->key.location)) {
                candidates = append(candidates, json_text(use->key.object->name));
                indices = append(indices, count_json(use->key.object->position));
            }
        list = append(list, with(frame_json(load->key.location->own),
                                 JSON_OBJECT({"share", json_real(share_of(profile, load->unplaced))},
                                             {"candidates", candidates}, {"candidate_indices", indices})));
    }
    return list;
}

static json_t *nodes_json(const struct stallmap_profile *profile)
{
    json_t *list = json_array();
    const struct node_entry *nodes = profile->run.nodes, *end = nodes + profile->run.node_count;
    for (const struct node_entry *from = nodes; from < end; from++) {
        json_t *reads = profile->routes.count ? json_object() : json_null();
        TABLE_EACH (struct node_route, route, &profile->routes)
            if (!route->key.object && route->key.from == from->id)
                reads = with_key(reads, phrase("%u", route->key.to).text, count_json(route->samples.count));
        list = append(list,
                      JSON_OBJECT({"id", count_json(from->id)}, {"cpu_list", json_text(from->cpus)},
                                  {"memory_only", json_boolean(!*from->cpus)}, {"samples_by_home", reads}));
    }
    return list;
}

json_t *inputs_json(const struct stallmap_profile *profile)
{
    json_t *list = json_array();
    VEC_EACH (input, &profile->inputs)
        list = append(
            list,
            JSON_OBJECT({"path", json_text(input->path)}, {"rank", json_text(input->rank)},
                        {"host", json_text(input->host)}, {"samples", count_json(input->samples.count)},
                        {"user_seconds", seconds_json(input->totals.has_cpu_time, input->totals.user_time)}));
    return list;
}

json_t *messages_json(const message_list *messages)
{
    json_t *list = json_array();
    VEC_EACH (message, messages)
        list = append(list, json_text(*message));
    return list;
}

static json_t *samples_json(const struct stallmap_profile *profile)
{
    return JSON_OBJECT({"total", count_json(profile->samples.count)},
                       {"with_address", count_json(profile->with_address.count)},
                       {"named", count_json(profile->named)}, {"lost", count_json(profile->totals.lost)},
                       {"throttled", count_json(profile->totals.throttled)},
                       {"exact", count_json(profile->by_finding[FINDING_EXACT].count)},
                       {"by_base_register", count_json(profile->by_finding[FINDING_BASE_ONLY].count)},
                       {"by_breakpoint", count_json(profile->by_breakpoint)},
                       {"no_access", count_json(profile->by_finding[FINDING_NO_ACCESS].count)},
                       {"watchpoint_hits", count_json(profile->watch_hits)},
                       {"kernel", count_if(profile->time.kernel_located, profile->time.kernel_samples)});
}

json_t *members_json(const struct object_group *group, size_t limit)
{
    json_t *members = json_array();
    ARRAY_EACH (object, group->objects, group->count)
        if ((*object)->position < limit)
            members = append(members, count_json((*object)->position));
    return members;
}

static json_t *groups_json(const struct stallmap_profile *profile, size_t objects)
{
    json_t *list = json_array();
    VEC_EACH (group, &profile->groups) {
        json_auto_t *members = members_json(group, objects);
        if (members && !json_array_size(members))
            continue;
        json_t *item =
            JSON_OBJECT({"name", json_text(group_text(group, 200).text)},
                        {"kind", json_text(group_kind_name(group->kind))},
                        {"time_share", json_real(time_share(profile, group->weight))},
                        {"allocated_bytes", unless_zero(group->bytes)}, {"objects", json_incref(members)});
        list = append(list, item);
    }
    return list;
}

static json_t *functions_json(const struct stallmap_profile *profile)
{
    enum { FUNCTIONS_MAX = 10 };
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(profile->functions.count, FUNCTIONS_MAX); i++) {
        const struct hot_function *function = &profile->functions.items[i];
        list = append(list, with_key(frame_json(function->hottest->own), "time_share",
                                     json_real(time_share(profile, function->weight))));
    }
    return list;
}

static json_t *parts_json(const struct stallmap_profile *profile)
{
    const struct time_division *time = &profile->time;
    json_t *parts = time->known ? json_object() : json_null();
    for (enum time_part part = 0; part < TIME_PARTS && time->known; part++) {
        bool unseen = time->without_kernel && (part == TIME_KERNEL || part == TIME_PAGE_FAULTS);
        parts = with_key(parts, time_part_name(part),
                         json_measure(unseen ? NAN : time_share(profile, time->parts[part])));
    }
    return parts;
}

static json_t *time_json(const struct stallmap_profile *profile)
{
    static const char *const units[] = {"events", "cpu-time", "operations"};
    const struct time_division *time = &profile->time;
    const struct run_entry *run = &profile->run;
    json_t *sampler = json_null(), *focus = json_null(), *bandwidth = json_null();
    if (profile->primary)
        sampler = JSON_OBJECT({"unit", json_text(units[profile->primary->unit])},
                              {"event", json_text(profile->primary->event)});
    if (profile->options.focus)
        focus = JSON_OBJECT({"on", json_text(profile->options.focus)},
                            {"share", json_measure(time->focus_share)});
    if (run->bandwidth_of_one)
        bandwidth = JSON_OBJECT({"one_thread", count_json(run->bandwidth_of_one)},
                                {"all_threads", count_json(run->bandwidth_of_all)});
    return JSON_OBJECT({"time", parts_json(profile)}, {"time_estimated", json_boolean(time->estimated)},
                       {"cpu_seconds", json_measure(time->seconds)}, {"sampler", sampler}, {"focus", focus},
                       {"page_faults", count_if(time->faults_located || time->faults, time->faults)},
                       {"memory_bound", isnan(time->memory_share)
                                            ? json_null()
                                            : json_boolean(!memory_is_no_problem(profile))},
                       {"memory_bandwidth", bandwidth});
}

static json_t *overhead_json(const struct stallmap_profile *profile)
{
    const struct overhead_totals *cost = &profile->totals.overhead;
    double overhead = estimated_overhead(profile), program = (double)cost->program;
    if (isnan(overhead))
        return json_null();
    return JSON_OBJECT({"budget", json_measure(cost->budget_ppm ? cost->budget_ppm / 1e6 : NAN)},
                       {"slowdown", json_real(1 + overhead)},
                       {"timer", json_real((double)cost->timer / program)},
                       {"probes", json_real((double)cost->probes / program)},
                       {"tracker", json_real((double)cost->tracker / program)},
                       {"recorder", json_real((double)cost->recorder / program)});
}

static json_t *run_json(const struct stallmap_profile *profile)
{
    const struct totals_entry *totals = &profile->totals;
    const struct run_entry *run = &profile->run;
    const struct sampler *hardware = hardware_sampler(profile);
    return JSON_OBJECT(
        {"method", json_text(stallmap_method_name(run->method))}, {"method_reason", json_text(run->reason)},
        {"command", json_text(run->command)}, {"cpu", json_text(run->cpu_id)},
        {"elapsed_seconds", seconds_json(true, totals->elapsed)},
        {"user_seconds", seconds_json(totals->has_cpu_time, totals->user_time)},
        {"system_seconds", seconds_json(totals->has_cpu_time, totals->system_time)},
        {"samples", samples_json(profile)},
        {"hardware_method", json_text(hardware ? stallmap_method_name(hardware->method) : NULL)},
        {"hardware_samples", unless_zero(profile->hardware.samples.count)},
        {"ranked_by", json_text(share_noun(profile))}, {"overhead", overhead_json(profile)});
}

json_t *report_json(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    const uint64_t *sizes = profile->run.cache_sizes;
    size_t count = MIN(profile->listed_objects, page->rows ?: SIZE_MAX);
    json_t *objects = json_array();
    for (size_t i = 0; i < count; i++)
        objects = append(objects, object_json(page, profile->objects.items[i]));
    json_t *caches = JSON_OBJECT({"line", count_json(profile->run.line_size)}, {"l1", unless_zero(sizes[0])},
                                 {"l2", unless_zero(sizes[1])}, {"l3", unless_zero(sizes[2])});
    json_t *findings = JSON_OBJECT(
        {"functions", functions_json(profile)}, {"groups", groups_json(profile, count)}, {"objects", objects},
        {"sharing", sharing_json(profile)}, {"thread_pairs", pairs_json(profile)},
        {"advice", advice_json(profile, page->rows)}, {"unknown_loads", unknown_json(profile)},
        {"nodes", nodes_json(profile)}, {"caches", caches}, {"files", inputs_json(profile)},
        {"notes", messages_json(&profile->notes)}, {"warnings", messages_json(&profile->warnings)});
    return with(with(run_json(profile), time_json(profile)), findings);
}
