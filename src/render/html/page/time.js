// The top of the first page: how long the program ran, and where that time went.

/** @type {Record<string, {name: string, meaning: string}>} */
const TIME_PARTS = {
    data: {name: "at data", meaning: "Loads and stores. The tables below say whose."},
    page_faults: {name: "page faults", meaning: "The kernel supplying pages as they are touched."},
    kernel: {name: "other kernel", meaning: "System calls, such as reading files and giving memory back."},
    allocator: {name: "in the allocator", meaning: "Inside malloc, free, new and delete."},
    spinning: {name: "spinning", meaning: "Busy waiting for another thread, at a barrier or a lock."},
    compute: {name: "computing", meaning: "Instructions that access no memory."},
    profiler: {name: "in stallmap", meaning: "The cost of profiling."},
    unknown: {name: "unknown", meaning: "The instruction or its address could not be recovered."},
};

/** @param {string} part */
const isEstimated = part => report.time_estimated && (part === "page_faults" || part === "kernel");

function timeBar() {
    const parts = Object.entries(report.division)
        .filter(([, share]) => share >= 0.0005)
        .sort((a, b) => b[1] - a[1])
        .map(([part, share]) => ({
            ...TIME_PARTS[part],
            part,
            share,
            text: (isEstimated(part) ? "~" : "") + percent(share),
        }));
    return [
        html(
            "div.division",
            {"aria-hidden": "true"},
            parts.map(({part, name, meaning, share, text}) =>
                html(`i.hue-${part}`, {style: `flex-grow: ${share}`, title: `${text} ${name}. ${meaning}`}),
            ),
        ),
        html(
            "ul.parts",
            {},
            parts
                .filter(({share}) => share >= 0.005)
                .map(({part, name, meaning, text}) =>
                    html(
                        `li.hue-${part}`,
                        {title: meaning},
                        html("b", {}, text),
                        " ",
                        part === "page_faults" && hasFaults ? html("a", {href: "#faults"}, name) : name,
                    ),
                ),
            parts.some(({part}) => isEstimated(part)) && html("li.muted", {}, "~ estimated from system time"),
        ),
    ];
}

function timeCard() {
    const {total, lost, kernel} = report.samples,
        {threads, files} = report.counts;
    const run = [
        `${decimalText(report.elapsed_seconds, 1)} s elapsed`,
        counted(threads, "thread") + (files > 1 ? ` in ${countText(files)} files` : ""),
        `${counted(total + kernel, "sample")} by ${report.method}`,
        report.hardware_method !== report.method &&
            report.hardware_method &&
            `${countText(report.hardware_samples ?? 0)} by ${report.hardware_method}`,
        report.overhead && `about ${percent(Math.max(0.01, report.overhead.slowdown - 1))} overhead`,
        lost > 0 && `${countText(lost)} lost`,
    ];
    const title =
        report.time && report.cpu_seconds !== null
            ? `${report.time.kernel === null ? "User CPU" : "CPU"} time ${decimalText(report.cpu_seconds, report.cpu_seconds < 0.995 ? 2 : 1)} s`
            : capitalised(report.share_noun);
    return card(
        title,
        muted(run.filter(Boolean).join(" · ")),
        report.time && timeBar(),
        note(
            !IS_TIME &&
                `Shares are of ${report.share_noun}${report.sampler?.event ? ` (${report.sampler.event})` : ""}, not of time.`,
        ),
        note(
            report.focus &&
                `Only what involves ${report.focus.on}, which is ${percent(report.focus.share)} of the whole. Shares are of that part.`,
        ),
    );
}

/** @param {number} count */
function functionTable(count) {
    const rows = report.functions.slice(0, count).map(row => ({...row, share: row.time_share}));
    return table(rows, [shareColumn(rows), codeColumn("Function, and its hottest line")]);
}

const noProblemCard = () =>
    report.memory_bound === false &&
    card(
        "Memory is not this program's problem",
        html("a", {href: "#code"}, "all code"),
        html(
            "p.caption",
            {},
            "Little time goes to data beyond the L2 cache, to page faults or to the allocator.",
        ),
        functionTable(3),
    );
