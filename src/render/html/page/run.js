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
    const {exact, by_base_register, by_breakpoint} = report.samples;
    const rows = [
        {name: "at an exact address", share: shareOf(exact)},
        {name: "in the object that a base register points into", share: shareOf(by_base_register)},
        {name: "in the object that breakpoints agree on", share: shareOf(by_breakpoint)},
        ...remainders(),
    ].filter(row => row.share > 0);
    return (
        rows.length > 0 &&
        card(
            "How samples were placed",
            null,
            table(rows, [shareColumn(rows), {title: "Samples", style: "name", value: row => row.name}]),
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
                ["Samples", `${countText(samples.total)} taken, ${countText(samples.lost)} lost`],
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
                report.share_title === "time" &&
                    "Time at an access is not always a miss: an L1 hit on a critical path collects samples too. " +
                        "Data whose footprint is within L1 is not a cache problem.",
            ),
        ),
        messages.length > 0 &&
            card(
                "Notes",
                null,
                html(
                    "ul.plain",
                    {},
                    messages.map(message => html("li", {}, message)),
                ),
            ),
        findingsCard(),
        card(
            "Keys",
            null,
            definitions([
                [keys("/"), "Search"],
                [keys("1", "2", "3", "…"), "Choose a view"],
                [keys("[", "]"), "The hotter or cooler object"],
                [keys("Tab", "←", "↑", "→", "↓"), "Move within the treemap, a table or a heat map"],
                [keys("Enter"), "Open it, or sort by that column"],
                [keys("Esc"), "Leave a search, an object or a file"],
                [keys("t"), "Light or dark"],
            ]),
        ),
    ];
}
