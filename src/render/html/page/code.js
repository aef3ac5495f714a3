// Who spent the time: source lines and threads. Also the hottest cache lines.

/** @param {CodeRow} row */
const waitsFor = row => row.object !== null && row.with_address * 2 >= row.samples;

/** @param {CodeRow[]} rows */
const codeTable = rows =>
    table(rows, [
        shareColumn(rows),
        codeColumn("Code"),
        {
            title: "Mostly waits for",
            style: "name",
            value: row => (waitsFor(row) ? referredName(row) : `(${row.finding})`),
            cell: row => (waitsFor(row) ? referenceLink(row) : muted(`(${row.finding})`)),
        },
        {
            title: "Hottest instruction",
            style: "name",
            minor: true,
            value: row => row.instruction,
            cell: row => html("span.mono.muted", {title: `${row.module}+${row.offset}`}, row.instruction),
        },
    ]);

/** @param {{samples: number, share: number}[]} rows @param {string} what */
function restOf(rows, what) {
    const remarks = [
        report.share_noun === "latency" && "These shares are of samples, not of latency.",
        sum(rows.map(row => row.samples)) < report.samples.total &&
            `This file holds the top ${countText(rows.length)} ${what}; the others have ${percent(report.sampled_share - sum(rows.map(row => row.share)))}. --top 0 includes everything.`,
        report.sampled_share < 0.995 &&
            `These rows leave out the ${percent(1 - report.sampled_share)} ${OF_ALL} that is in the kernel.`,
    ];
    return note(remarks.filter(Boolean).join(" "));
}

function filesCard() {
    const files = [
        ...groupBy(
            report.code.filter(row => row.file),
            row => row.file ?? "",
        ),
    ]
        .map(([path, rows]) => ({
            path,
            index: sourceIndex(path),
            line: rows[0].line,
            share: sum(rows.map(row => row.share)),
        }))
        .sort((a, b) => b.share - a.share);
    return (
        files.length > 0 &&
        card(
            "Source files",
            null,
            table(
                files,
                [
                    shareColumn(files),
                    {
                        title: "File",
                        style: "name",
                        value: file => file.path,
                        cell: file =>
                            file.index < 0
                                ? mono(file.path)
                                : html("a.mono", {href: `#source/${file.index}/${file.line}`}, file.path),
                    },
                    {
                        title: "Not shown because",
                        style: "name",
                        minor: true,
                        value: file => report.sources?.[sourceIndices.get(file.path) ?? -1]?.missing,
                    },
                ],
                10,
            ),
        )
    );
}

const codePage = () => [
    card("Code", muted("by source line"), codeTable(report.code), restOf(report.code, "lines")),
    report.functions.length > 0 &&
        card("Functions", muted("without those that they call"), functionTable(10)),
    filesCard(),
];

/** @param {Thread[]} threads */
const threadTable = threads =>
    table(threads, [
        shareColumn(threads),
        {title: "Thread", value: thread => thread.tid},
        {title: "Process", minor: true, value: thread => thread.pid},
        {title: "Name", value: thread => thread.name, cell: thread => mono(thread.name)},
        objectColumn("Mostly waits for"),
        {...numberColumn("Of its samples", thread => thread.object_share, percent), minor: true},
    ]);

const threadsPage = () => [
    card("Threads", null, threadTable(report.threads), restOf(report.threads, "threads")),
    threadMatrixCard(),
];

const linesPage = () => [
    card(
        "Hottest cache lines",
        null,
        table(report.lines, [
            shareColumn(report.lines),
            {title: "Line", value: line => Number(line.address), cell: line => mono(line.address)},
            objectColumn("Data"),
            numberColumn("Samples", line => line.samples),
            {...numberColumn("Writes", line => line.writes), minor: true},
            numberColumn("HITM", line => line.hitm),
            {title: "Thread", minor: true, value: line => String(line.tid ?? "several")},
        ]),
        note(
            report.counts.line_undercount > 0 &&
                `Rare lines were dropped to save memory, so a count can be up to ${countText(report.counts.line_undercount)} short.`,
        ),
    ),
];
