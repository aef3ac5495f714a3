// Contended cache lines, and who shares with whom.

const LANES_MAX = 16,
    MATRIX_THREADS_MAX = 24,
    LINES_AT_FIRST = 8;

/** @param {Access} access */
const accessVerb = access => (access.atomic ? "writes atomically" : access.write ? "writes" : "reads");

/** @param {Access} access */
const byteRange = access =>
    (access.size ?? 1) > 1
        ? `${access.line_offset}–${access.line_offset + (access.size ?? 1) - 1}`
        : String(access.line_offset);

/** @param {Access} a @param {Access} b */
const conflict = (a, b) =>
    a.tid !== b.tid &&
    (a.write || b.write) &&
    a.line_offset < b.line_offset + (b.size ?? 1) &&
    b.line_offset < a.line_offset + (a.size ?? 1);

/** Writes go on top of reads of the same bytes. @param {Access[]} own @param {Access[]} all */
function threadLane(own, all) {
    const isOneObject = all.every(access => access.object === all[0].object);
    const blocks = [...own]
        .sort((a, b) => Number(a.write) - Number(b.write))
        .map(access =>
            html(
                `span.bytes.${access.write ? "writes" : "reads"}${all.some(other => conflict(access, other)) ? ".clash" : ""}`,
                {
                    style: bytesStyle(access.line_offset, access.size ?? 1),
                    title: `${accessVerb(access)} ${access.label}, bytes ${byteRange(access)}, in ${access.function}`,
                },
                html("span.mono", {}, (isOneObject && access.path) || access.label),
                html("b", {}, access.write ? "write" : "read"),
            ),
        );
    return html(
        "div.lane.thread",
        {},
        html("span", {title: own[0].thread}, html("b", {}, String(own[0].tid)), own[0].thread),
        html("div", {}, blocks),
    );
}

/** @param {Access[]} accesses */
const accessTable = accesses =>
    table(
        accesses,
        [
            {title: "Thread", value: access => access.tid},
            {title: "Does", value: accessVerb},
            {
                title: "Data",
                style: "name",
                value: access => access.label,
                cell: access => objectLink(access.link, access.label),
            },
            {
                title: "Bytes",
                style: "number",
                minor: true,
                value: access => access.line_offset,
                cell: byteRange,
            },
            {...numberColumn("Samples", access => access.samples), minor: true},
            {...numberColumn("Watched", access => access.watchpoint_hits), minor: true},
            {...codeColumn("Where"), minor: true},
        ],
        6,
    );

/** @param {ContendedLine} line */
function contendedLineCard(line) {
    const isFalse = line.verdict === "false",
        threads = [...groupBy(line.accesses, access => access.tid).values()];
    return card(
        `${isFalse ? "False" : "True"} sharing: ${percent(line.share)} ${OF_ALL}`,
        legend([
            ["writes", "written"],
            ["reads", "read"],
            ["clash", "same bytes"],
        ]),
        html(
            "p.caption",
            {},
            `${counted(line.threads, "thread")} touch ${isFalse ? "different" : "the same"} bytes of line `,
            mono(line.address),
            `. They were caught together ${counted(line.meetings, "time")}${line.hitm ? `, with ${countText(line.hitm)} HITM` : ""}.`,
        ),
        html(
            "div.scroll",
            {},
            html(
                "div.lanes",
                {},
                byteRuler(),
                threads.slice(0, LANES_MAX).map(own => threadLane(own, line.accesses)),
            ),
        ),
        note(threads.length > LANES_MAX && `The ${LANES_MAX} busiest threads are drawn.`),
        accessTable(line.accesses),
        note(leftOut(line.accesses.length, line.all_accesses, "accesses")),
    );
}

function threadMatrixCard() {
    const all = [...new Set(report.thread_pairs.flatMap(pair => pair.tids))];
    const tids = all.slice(0, MATRIX_THREADS_MAX).sort((a, b) => a - b);
    const pairs = groupBy(report.thread_pairs, pair => [...pair.tids].sort().join());
    return (
        all.length > 0 &&
        card(
            "Who shares with whom",
            muted("times caught together, mostly falsely (f) or truly (t)"),
            matrix("thread", tids.map(String), tids.map(String), (row, column) => {
                const found = pairs.get([tids[row], tids[column]].sort().join());
                const falsely = sum(found?.map(pair => pair.false_meetings) ?? []),
                    truly = sum(found?.map(pair => pair.true_meetings) ?? []);
                return found
                    ? {
                          value: falsely + truly,
                          text: `${shortCount(falsely + truly)} ${falsely > truly ? "f" : "t"}`,
                          title: `${tids[row]} and ${tids[column]}: ${countText(falsely)} falsely, ${countText(truly)} truly`,
                      }
                    : null;
            }),
            note(all.length > tids.length && `The ${tids.length} busiest threads are shown.`),
            note(leftOut(report.thread_pairs.length, report.counts.thread_pairs, "pairs")),
        )
    );
}

function sharingPage() {
    const {with_address, watchpoint_hits} = report.samples;
    if (!report.sharing.length)
        return [
            card(
                "Sharing",
                null,
                note(
                    !with_address
                        ? "Not measured: no sample has a data address."
                        : `No contended line was found among ${counted(with_address, "addressed sample")} and ${counted(watchpoint_hits, "watchpoint hit")}` +
                              (watchpoint_hits || report.counts.threads < 2
                                  ? "."
                                  : ", so a thread that is rarely sampled could be missed."),
                ),
            ),
        ];
    const rest = report.sharing.slice(LINES_AT_FIRST);
    return [
        adviceList(
            report.advice.filter(advice => advice.kind.endsWith("sharing")),
            true,
        ),
        ...report.sharing.slice(0, LINES_AT_FIRST).map(contendedLineCard),
        ...(rest.length
            ? showMore(`Show ${counted(rest.length, "more line")}`, () => rest.map(contendedLineCard))
            : []),
        note(leftOut(report.sharing.length, report.counts.sharing, "contended lines")),
        threadMatrixCard(),
    ];
}
