// The first page: what to change, the treemap, and every object.

/** @type {Record<string, string | undefined>} */
const ADVICE_TITLES = {
    "false-sharing": "False sharing",
    "true-sharing": "True sharing",
    "field-order": "Field order",
    "pointer-chase": "Pointer chase",
    stride: "Wide stride",
    remote: "Remote memory",
};

/** Without the verdict and share, which stand beside it. @param {Advice} advice */
const evidenceText = ({evidence}) =>
    evidence.replace(/^False sharing, \d+% of \w+: /, "").replace(/^True sharing, \d+% of \w+: t/, "T");

/** @param {Advice[]} advice @param {boolean} linked */
function adviceList(advice, linked) {
    const items = advice.map(each =>
        html(
            "li",
            {},
            html("div.cost", {}, html("b", {}, percent(each.share)), muted(OF_ALL)),
            html(
                "div",
                {},
                html(
                    "h3",
                    {},
                    ADVICE_TITLES[each.kind] ?? each.kind,
                    linked && [" in ", objectLink(each.link, each.object)],
                ),
                html("p", {}, evidenceText(each)),
                html("p.remedy", {}, each.remedy),
            ),
        ),
    );
    return (
        items.length > 0 &&
        html(
            "section.findings",
            {"aria-label": "Advice"},
            html("ul", {}, items.slice(0, 4)),
            items.length > 4 &&
                showMore(`Show ${counted(items.length - 4, "more finding")}`, () => [
                    html("ul", {}, items.slice(4)),
                ]),
        )
    );
}

/** @param {number[]} indices Into allObjects. */
function objectTable(indices) {
    const rows = indices.map(index => ({...allObjects[index], index}));
    return table(rows, [
        shareColumn(rows),
        {
            title: "Data",
            style: "name",
            value: row => row.name,
            cell: row => [
                objectLink(row.index, objectName(row)),
                row.type && html("span.type", {}, row.type),
            ],
        },
        {title: "Kind", minor: true, value: row => row.kind, cell: row => chip(row.kind, row.kind)},
        {title: "Pattern", minor: true, value: patternText},
        numberColumn("Footprint", row => row.footprint_bytes, sizeText),
        {...numberColumn("Mean cycles", row => row.mean_latency), minor: true},
        {...numberColumn("Remote", row => row.remote_share, percent), minor: true},
        {
            title: "When",
            minor: true,
            value: row => row.heat && meanTime(row.heat),
            cell: row => row.heat && sparkline(row.heat),
        },
        {
            title: "Hottest access",
            style: "name",
            minor: true,
            value: row => row.code?.[0]?.function,
            cell: row => row.code && codeLink(row.code[0]),
        },
    ]);
}

function headline() {
    const {total, named, lost} = report.samples,
        {threads, files} = report.counts;
    return figures([
        [
            "Elapsed",
            secondsText(report.elapsed_seconds),
            counted(threads, "thread") + (files > 1 ? ` in ${countText(files)} files` : ""),
        ],
        [
            "User CPU",
            report.user_seconds !== null && secondsText(report.user_seconds),
            `and ${secondsText(report.system_seconds ?? 0)} in the kernel, not sampled`,
        ],
        ["Samples", countText(total), `by ${report.method}${lost ? `; ${countText(lost)} lost` : ""}`],
        ["In named data", total > 0 && percent(shareOf(named)), counted(report.counts.objects, "object")],
    ]);
}

function unknownLoadsCard() {
    const loads = report.unknown_loads.filter(load => load.share >= 0.005);
    return (
        loads.length > 0 &&
        card(
            "Loads with no owner",
            muted("they overwrote their address, and read several objects"),
            table(loads, [
                shareColumn(loads),
                codeColumn("Code"),
                {
                    title: "Reads",
                    style: "name",
                    value: load => load.candidates.join(),
                    cell: load =>
                        load.candidates.flatMap((name, index) => [
                            index > 0 && " or ",
                            namedObjectLink(name),
                        ]),
                },
            ]),
        )
    );
}

/** @param {string[]} messages @param {string} hue */
const messageList = (messages, hue) =>
    messages.length > 0 &&
    html(
        `ul.messages.hue-${hue}`,
        {},
        messages.slice(0, 3).map(message => html("li", {}, message)),
        messages.length > 3 &&
            html("li", {}, html("a", {href: "#run"}, `${countText(messages.length - 3)} more`)),
    );

function unevenRanks() {
    const {name, spread} = report.objects[report.uneven ?? -1] ?? {},
        file = spread && report.files[spread.most_in];
    return (
        file &&
        html(
            "p.messages.hue-warning",
            {},
            html("a", {href: "#rank"}, "The ranks are uneven"),
            `: ${inputText(file)} has ${(spread.most / spread.mean).toFixed(1)} times the mean at `,
            objectLink(report.uneven, name),
            ".",
        )
    );
}

function dataPage() {
    const top = [headline(), messageList(report.warnings, "warning")];
    if (!report.samples.total)
        return [
            ...top,
            card(
                "No samples",
                null,
                note((report.user_seconds ?? 0) <= 0.1 && "The program hardly ran in user mode."),
            ),
            messageList(report.notes, "unknown"),
        ];
    if (!allObjects.length)
        return [
            ...top,
            messageList(
                ["No sample has a data address, so this is the code view.", ...report.notes],
                "unknown",
            ),
            ...codePage(),
        ];
    const briefly =
        report.brief_objects.length > 0 &&
        `The top ${countText(report.objects.length)} have a page of their own.`;
    return [
        ...top,
        adviceList(report.advice, true),
        unevenRanks(),
        treemapCard(),
        card(
            "Data",
            muted(counted(report.counts.objects, "object")),
            objectTable([...allObjects.keys()]),
            note(
                [briefly, leftOut(allObjects.length, report.counts.objects, "objects")]
                    .filter(Boolean)
                    .join(" "),
            ),
        ),
        unknownLoadsCard(),
        messageList(report.notes, "unknown"),
    ];
}
