// One object's page.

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

/** @param {DataObject} object */
function objectFigures(object) {
    const {pattern, spread, first_touch: touch, huge_page_share: huge} = object;
    return figures([
        [
            SHARE_TITLE,
            objectShare(object),
            counted(object.samples, "sample") + (object.approximate ? ", mostly stores: approximate" : ""),
        ],
        ["Pattern", patternText(object), PATTERN_MEANINGS[pattern ?? ""]],
        ["Footprint", object.footprint_bytes !== null && sizeText(object.footprint_bytes), cacheFit(object)],
        [
            object.site.length ? "Largest block" : "Size",
            object.size_bytes !== null && sizeText(object.size_bytes),
            huge !== null && (huge ? `${percent(huge)} of its mapping in huge pages` : "no huge pages"),
        ],
        [
            "Mean latency",
            object.mean_latency !== null && `${countText(object.mean_latency)} cycles`,
            object.tlb_misses !== null && `${percent(object.tlb_misses / object.samples)} missed the TLB`,
        ],
        [
            "Remote",
            object.remote_share !== null && percent(object.remote_share),
            touch && `first touched by thread ${touch.tid} in ${touch.function}`,
        ],
        [
            "Most ÷ mean of files",
            spread && (spread.most / spread.mean).toFixed(2),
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
function accessesCard({code, samples}) {
    const rest = samples - sum(code.map(each => each.samples));
    return card(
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
                        html("span.mono.muted", {title: `${each.module}+${each.offset}`}, each.instruction),
                },
            ],
            6,
        ),
        note(rest > 0 && `Further instructions have ${percent(shareOf(rest))}.`),
    );
}

/** @param {DataObject} object */
function levelsCard({levels, samples}) {
    const rows = Object.entries(levels ?? {}).map(([level, count]) => ({level, count}));
    return (
        rows.length > 0 &&
        card(
            "Answered by",
            null,
            table(rows, [
                {
                    title: "Of its samples",
                    style: "bar",
                    value: row => row.count,
                    cell: row => shareBar(row.count / samples),
                },
                {title: "Level", style: "name", value: row => row.level},
                numberColumn("Samples", row => row.count),
            ]),
        )
    );
}

/** @param {string} position */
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
    /** @param {number} other @param {string} relation @param {string} text */
    const neighbour = (other, relation, text) =>
        report.objects[other] && html("a", {href: `#object/${other}`, rel: relation}, text);
    return [
        html(
            "div.page-head",
            {},
            html(
                "div",
                {},
                html("h1.mono", {}, objectName(object)),
                html(
                    "p",
                    {},
                    chip(object.kind, object.kind),
                    object.type && mono(object.type),
                    object.module && muted(`in ${object.module}`),
                ),
            ),
            html(
                "nav",
                {"aria-label": "Objects"},
                neighbour(index - 1, "prev", "‹ Hotter"),
                muted(`${index + 1} of ${countText(report.counts.objects)}`),
                neighbour(index + 1, "next", "Cooler ›"),
            ),
        ),
        objectFigures(object),
        adviceList(
            report.advice.filter(advice => advice.link === index),
            false,
        ),
        ...lines.slice(0, 2).map(contendedLineCard),
        lines.length > 2 &&
            html(
                "p.note",
                {},
                html("a", {href: "#sharing"}, counted(lines.length - 2, "more contended line")),
            ),
        object.layout ? structCard(object.layout) : object.fields.length > 0 && fieldsCard(object),
        accessesCard(object),
        sourceCard(object),
        allocationCard(object),
        heatCard(object),
        levelsCard(object),
    ];
}
