// The page of one object, and of a group.

/** @type {Record<string, string | undefined>} */
const PATTERN_MEANINGS = {
    fixed: "the same address each time",
    sequential: "one element after another",
    strided: "in equal steps",
    scattered: "in no order",
    chase: "each address comes from the last load",
};

/** @param {DataObject} object */
function cacheFit({cache_level}) {
    const sizes = [report.caches.l1, report.caches.l2, report.caches.l3];
    const level = cache_level > 3 ? sizes.filter(Boolean).length : cache_level;
    return (
        level > 0 && `${cache_level > 3 ? "beyond" : "within"} L${level} (${sizeText(sizes[level - 1] ?? 0)})`
    );
}

/** @param {Item} item @returns {[string, Child, Child]} */
function timeFigure(item) {
    const kernel = item.kernel_share ?? 0;
    return [
        SHARE_TITLE,
        shareText(item),
        IS_TIME && kernel >= item.share / 20 && kernel > 0
            ? splitText(item.share, kernel)
            : item.samples !== undefined &&
              counted(item.samples, "sample") +
                  (item.scaled
                      ? ", scaled up for blocks that were not followed"
                      : item.approximate
                        ? ", mostly stores: approximate"
                        : ""),
    ];
}

/** @param {Item} item @returns {[string, Child, Child]} */
const faultFigure = item => [
    "Page faults",
    !!item.page_faults && countText(item.page_faults),
    item.repeated_page_faults
        ? `${percent(repeatedPart(item) ?? 0)} for pages that it had before`
        : "each a first touch",
];

/** @param {DataObject} object @returns {[string, Child, Child]} */
function sizeFigure({allocated_bytes: allocated, blocks, size_bytes: size, site, huge_page_share: huge}) {
    const details = [
        !!allocated && !!blocks && `in ${counted(blocks, "block")}`,
        huge !== null && (huge ? `${percent(huge)} in huge pages` : "no huge pages"),
    ];
    const bytes = allocated ?? size;
    return [
        allocated ? "Most allocated at once" : site.length ? "Largest block" : "Size",
        bytes !== null && sizeText(bytes),
        details.filter(Boolean).join(", "),
    ];
}

/** @param {DataObject} object */
const tlbText = ({tlb_misses: misses, hardware_samples: samples}) =>
    misses !== null && `${percent(misses / (samples || 1))} of accesses missed the TLB`;

/** @param {number} index */
function objectFigures(index) {
    const object = report.objects[index],
        {pattern, spread, speed, first_touch: touch} = object;
    return figures([
        timeFigure(objectItem(index)),
        ["Pattern", patternText(object), PATTERN_MEANINGS[pattern ?? ""]],
        ["Swept at", speed, report.memory_speed && `memory delivers ${report.memory_speed}`],
        sizeFigure(object),
        ["Footprint", object.footprint_bytes !== null && sizeText(object.footprint_bytes), cacheFit(object)],
        faultFigure(objectItem(index)),
        ["Latency", object.latency, tlbText(object)],
        [
            "Remote",
            object.remote_share !== null && percent(object.remote_share),
            touch && `first touched by thread ${touch.tid} in ${touch.function}`,
        ],
        [
            "Most ÷ mean of files",
            spread && object.imbalance !== null && numberText(object.imbalance),
            spread && `${countText(spread.least)} to ${countText(spread.most)} samples`,
        ],
    ]);
}

/** @param {DataObject} object */
const allocationCard = ({site}) =>
    site.length > 0 &&
    card(
        "Allocated in",
        muted("innermost call first"),
        html(
            "ol.chain",
            {},
            site.map(frame => {
                const text = sourceLine(frame)?.trim();
                return html("li", {}, codeLink(frame), text && html("code", {}, coloured(text)));
            }),
        ),
    );

/** @param {DataObject} object */
function accessesCard({code, share, kernel_share}) {
    const rest = share - kernel_share - sum(code.map(each => each.share));
    return (
        code.length > 0 &&
        card(
            "Accessed by",
            null,
            table(
                code,
                [
                    shareColumn(code),
                    codeColumn("Code"),
                    {title: "Pattern", minor: true, value: each => each.behaviour},
                    {
                        title: "Instruction",
                        style: "name",
                        minor: true,
                        value: each => each.instruction,
                        cell: each =>
                            html(
                                "span.mono.muted",
                                {title: `${each.module}+${each.offset}`},
                                each.instruction,
                            ),
                    },
                ],
                6,
            ),
            note(rest >= 0.0005 && `Further instructions have ${percent(rest)}.`),
        )
    );
}

/** @param {DataObject} object */
function levelsCard({level_shares, levels}) {
    const rows = Object.entries(level_shares).map(([level, share]) => ({
        level,
        share,
        count: levels?.[level],
    }));
    return (
        rows.length > 0 &&
        card(
            "Answered by",
            null,
            table(rows, [
                shareColumn(rows, "Accesses"),
                {title: "Level", style: "name", value: row => row.level},
                numberColumn("Samples", row => row.count),
            ]),
        )
    );
}

/** @param {string} name @param {Child[]} details @param {Child} [aside] */
const pageHead = (name, details, aside) =>
    html("div.page-head", {}, html("div", {}, html("h1.mono", {}, name), html("p", {}, details)), aside);

function objectPage(position = "") {
    const index = Number(position),
        object = itemAt(report.objects, position),
        brief = itemAt(allObjects, position);
    if (!object)
        return notFound(
            brief
                ? `${objectName(brief)} has no page in this report. --top 0 gives every object one.`
                : `This report has no object “${position}”.`,
        );
    const lines = report.sharing.filter(line => line.accesses.some(access => access.link === index));
    const rank = objectsByTime.indexOf(index),
        group = groupOfObject.get(index);
    /** @param {number} step @param {string} relation @param {string} text */
    const neighbour = (step, relation, text) => {
        const href = objectHash(objectsByTime[rank + step]);
        return href && html("a", {href, rel: relation}, text);
    };
    return [
        pageHead(
            objectName(object),
            [
                chip(object.kind, object.kind),
                object.type && mono(object.type),
                object.variable_type &&
                    !object.variable_type.endsWith("*") &&
                    html("span", {}, muted("held by "), mono(object.variable_type)),
                object.module && muted(`in ${object.module}`),
                object.name !== objectName(object) &&
                    object.site.length > 0 &&
                    html("span", {}, muted("from "), mono(object.name)),
                group && html("span", {}, muted("one of "), itemLink(groupItem(group))),
            ],
            html(
                "nav",
                {"aria-label": "Objects"},
                neighbour(-1, "prev", "‹ Hotter"),
                muted(`${rank + 1} of ${countText(report.counts.objects)}`),
                neighbour(1, "next", "Cooler ›"),
            ),
        ),
        objectFigures(index),
        adviceOn([index]),
        triedCard([index]),
        ...lines.slice(0, 2).map(contendedLineCard),
        lines.length > 2 &&
            html(
                "p.note",
                {},
                html("a", {href: "#sharing"}, counted(lines.length - 2, "more contended line")),
            ),
        object.layout
            ? structCard(object.layout, object.hot_bytes)
            : object.fields.length > 0 && fieldsCard(object),
        accessesCard(object),
        sourceCard(object),
        allocationCard(object),
        callersCard([index], objectName(object)),
        levelsCard(object),
        heatCard(object),
    ];
}

/** @type {Record<string, string | undefined>} */
const GROUP_MEANINGS = {
    members: "Members of one owner that are used alike",
    scratch: "Arrays that one function allocates and frees again and again",
    stacks: "The local variables of every thread",
};

function groupPage(position = "") {
    const group = itemAt(groups, position);
    if (!group) return notFound(`This report has no group “${position}”.`);
    const item = groupItem(group);
    return [
        pageHead(group.name, [chip(item.kind, item.kind), muted(GROUP_MEANINGS[group.reason] ?? "")]),
        figures([timeFigure(item), ["Size", group.size, counted(group.count, "object")], faultFigure(item)]),
        adviceOn(group.objects),
        triedCard(group.objects),
        card(
            "Members",
            null,
            itemTable(group.objects.map(objectItem)),
            note(leftOut(group.objects.length, group.count, "members")),
        ),
        callersCard(group.objects, group.name),
    ];
}
