// The first page: where the time went, what to change, and every object.

const hasSamples = report.samples.total + report.samples.kernel > 0;

/** A group's members; or an object's hottest fields, and where it was allocated. @param {Item} item */
function itemDetails({count, reason, objects, layout, fields = [], share, name, label, source_line}) {
    if (count)
        return reason === "scratch"
            ? [
                  objects
                      .slice(0, 8)
                      .map(index => allObjects[index].variable ?? objectName(allObjects[index]))
                      .join(", ") + (count > 8 ? ", …" : ""),
              ]
            : [];
    const hot = layout ? fields.slice(0, 2).filter(field => field.share >= Math.max(share / 10, 0.01)) : [];
    return [
        hot.map(field => `.${field.name} ${percent(field.share)}`).join(", "),
        !label?.includes(name ?? "") && shortSite(name ?? ""),
        source_line,
    ];
}

/** @type {Column<Item>} */
const itemColumn = {
    title: "Data",
    style: "name",
    value: item => item.title,
    cell: item => [
        itemLink(item),
        html(
            "span.type",
            {},
            chip(item.kind, item.kind),
            [item.type, ...itemDetails(item)].filter(Boolean).join(" · "),
        ),
    ],
};

/** @type {Column<Item>} */
const sizeColumn = {
    title: "Size",
    style: "number",
    minor: true,
    value: item => item.held_bytes,
    cell: item => item.size,
};

/** @type {Column<Item>} */
const hottestColumn = {
    title: "Hottest access",
    style: "name",
    minor: true,
    value: item => item.hottest?.function,
    cell: item => item.hottest && codeLink(item.hottest),
};

/** @param {Item[]} items */
const itemTable = items =>
    table(
        items.map(item => ({...item, when: heatByTime(item)})),
        [
            shareColumn(items),
            itemColumn,
            sizeColumn,
            {title: "Pattern", style: "words", minor: true, value: item => item.behaviour},
            {
                title: "Latency",
                style: "words",
                minor: true,
                value: item => item.mean_latency,
                cell: item => item.latency,
            },
            {...numberColumn("Remote", item => item.remote_share, percent), minor: true},
            {
                title: "When",
                minor: true,
                value: item => item.when && meanTime(item.when),
                cell: item => item.when && sparkline(item.when),
            },
            hottestColumn,
        ],
        15,
    );

function dataCard() {
    const holder = html("div");
    const grouping = choice("Rows", groups.length ? ["grouped", "every object"] : ["every object"], name =>
        holder.replaceChildren(itemTable(name === "grouped" ? groupedItems : objectsByTime.map(objectItem))),
    );
    const limits = [
        report.brief_objects.length > 0 &&
            `The top ${countText(report.objects.length)} have a page of their own.`,
        leftOut(allObjects.length, report.counts.objects, "objects"),
    ];
    return card(
        "Data",
        [muted(counted(report.counts.objects, "object")), grouping],
        holder,
        note(limits.filter(Boolean).join(" ")),
    );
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
                        load.candidates.flatMap((object, n) => [
                            n > 0 && " or ",
                            referenceLink({object, object_index: load.candidate_indices[n]}),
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
    const {spread, imbalance} = report.objects[report.uneven ?? -1] ?? {},
        file = spread && report.files[spread.most_in];
    return (
        file &&
        html(
            "p.messages.hue-warning",
            {},
            html("a", {href: "#rank"}, "The ranks are uneven"),
            `: ${inputText(file)} has ${decimalText(imbalance ?? 1, 1)} times the mean at `,
            objectLink(report.uneven),
            ".",
        )
    );
}

function dataPage() {
    const top = [timeCard(), messageList(report.warnings, "warning")];
    if (!hasSamples)
        return [
            ...top,
            card(
                "No samples",
                null,
                note(
                    !report.warnings.length &&
                        (report.user_seconds ?? 1) <= 0.1 &&
                        "The program hardly ran in user mode.",
                ),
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
    // Notes say why names are bare offsets, which is then the first thing that a reader asks.
    const notes = messageList(report.notes, "unknown"),
        lacksNames = groupedItems[0].title.includes("+0x");
    return [
        ...top,
        lacksNames && notes,
        gainList(allExperiments),
        adviceList(report.advice, true),
        trialNote(),
        noProblemCard(),
        unevenRanks(),
        treemapCard(),
        dataCard(),
        unknownLoadsCard(),
        !lacksNames && notes,
    ];
}
