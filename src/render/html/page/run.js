// How the run was measured, what was not, and how to use this page.

/** Those with no value are left out. @param {[Child | Child[], Child][]} entries */
const definitions = entries =>
    html(
        "dl.definitions",
        {},
        entries
            .filter(([, value]) => value)
            .flatMap(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]),
    );

function findingsCard() {
    const {total, exact, by_base_register, by_breakpoint, with_address, no_access} = report.samples,
        bare = report.counts.without_address;
    const rows = [
        {name: "at an exact address", share: partOfSamples(exact)},
        {name: "in the object that a base register points into", share: partOfSamples(by_base_register)},
        {name: "in the object that breakpoints agree on", share: partOfSamples(by_breakpoint)},
        {name: "not at a memory access", share: partOfSamples(no_access)},
        {name: "address unknown", share: partOfSamples(total - with_address - no_access - bare)},
        {name: "sampled without an address", share: partOfSamples(bare)},
    ].filter(row => row.share > 0);
    return (
        rows.length > 0 &&
        card(
            "How samples in user mode were placed",
            null,
            table(rows, [
                shareColumn(rows, "Samples"),
                {title: "Placed", style: "name", value: row => row.name},
            ]),
        )
    );
}

function runPage() {
    const {samples, caches, nodes} = report,
        messages = [...report.warnings, ...report.notes];
    const levels = [caches.l1, caches.l2, caches.l3].flatMap((size, index) =>
        size ? [`L${index + 1} ${sizeText(size)}`] : [],
    );
    /** @param {...string} names */
    const keys = (...names) => names.map(name => html("kbd", {}, name));
    return [
        card(
            "The run",
            muted(`stallmap ${report.version}`),
            definitions([
                ["Command", report.command && mono(report.command)],
                ["Host", report.counts.files === 1 && report.files[0].host],
                ["CPU", report.cpu],
                ["Caches", [...levels, `lines of ${caches.line} bytes`].join(", ")],
                ["Method", report.method + (report.method_reason ? ` (${report.method_reason})` : "")],
                [
                    "Samples",
                    `${countText(samples.total + samples.kernel)} taken, ${countText(samples.lost)} lost`,
                ],
                ["Throttled", samples.throttled > 0 && counted(samples.throttled, "time")],
                [
                    "Nodes",
                    nodes.length < 2 && (nodes.length ? "One, so nothing can be remote" : "Not recorded"),
                ],
                [
                    "Levels, latency, TLB",
                    !hasHardware && "Not measured: they take a hardware sampler (see stallmap doctor)",
                ],
            ]),
            note(
                IS_TIME &&
                    "Time at an access is not always a miss: an L1 hit on a critical path collects samples too. " +
                        "Data whose footprint is within L1 is not a cache problem.",
            ),
        ),
        messages.length > 0 && card("Notes", null, plainList(messages)),
        card(
            "The parts of CPU time",
            null,
            definitions(Object.values(TIME_PARTS).map(part => [part.name, part.meaning])),
        ),
        findingsCard(),
        card(
            "Keys",
            null,
            definitions([
                [keys("/"), "Search"],
                [keys("1", "2", "3", "…"), "Choose a view"],
                [keys("[", "]"), "The hotter or cooler object"],
                [keys("Tab", "←", "↑", "→", "↓"), "Move within a drawing or a table"],
                [keys("Enter"), "Open it, or sort by that column"],
                [keys("Esc"), "Leave a search, an object, a group or a file"],
                [keys("t"), "Light or dark"],
            ]),
        ),
    ];
}
