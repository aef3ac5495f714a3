// NUMA nodes, what a hardware sampler measured, and the spread between ranks.

const indexedObjects = objectsByTime.filter(objectHash).map(objectItem);

/** @type {Column<Item>} */
const dataColumn = {...itemColumn, cell: itemLink};

/** @param {number} samples */
const partOfSamples = samples => samples / (report.samples.total || 1);

function nodeMatrixCard() {
    const {nodes} = report,
        runners = nodes.filter(node => !node.memory_only);
    if (!nodes.some(node => node.samples_by_home))
        return card(
            "Node to node",
            null,
            note("The nodes of pages were not recorded; remote shares are as the hardware gave them."),
        );
    return card(
        "Node to node",
        legend([
            ["local", "local"],
            ["ramp", "remote"],
        ]),
        html(
            "p.caption",
            {},
            "Samples by the node that ran (rows) and the node that held the page (columns).",
        ),
        matrix(
            "",
            runners.map(node =>
                html("span", {}, `node ${node.id}`, html("small", {}, `CPUs ${node.cpu_list}`)),
            ),
            nodes.map(node =>
                html("span", {}, `node ${node.id}`, node.memory_only && html("small", {}, "memory only")),
            ),
            (row, column) => {
                const samples = runners[row].samples_by_home?.[nodes[column].id],
                    kind = runners[row] === nodes[column] ? "local" : "remote";
                return samples
                    ? {
                          value: samples,
                          text: percent(partOfSamples(samples)),
                          title: counted(samples, `${kind} sample`),
                          kind,
                      }
                    : null;
            },
        ),
        note(
            `The other ${percent(1 - partOfSamples(sum(nodes.flatMap(node => Object.values(node.samples_by_home ?? {})))))} had no address, ` +
                "or their page was gone when its node was asked for.",
        ),
    );
}

const nodesPage = () => [
    adviceList(
        report.advice.filter(advice => advice.kind === "remote"),
        true,
    ),
    nodeMatrixCard(),
    card(
        "Remote data",
        null,
        table(indexedObjects, [
            shareColumn(indexedObjects),
            dataColumn,
            {
                title: "Remote",
                style: "bar",
                value: row => row.remote_share,
                cell: row => shareBar(row.remote_share ?? 0),
            },
            {
                title: "First touched by",
                style: "name",
                minor: true,
                value: row => row.first_touch?.function,
                cell: ({first_touch: touch}) => touch && [`thread ${touch.tid} in `, codeLink(touch)],
            },
        ]),
    ),
];

const hasHardware = [report.levels, report.latencies, report.tlb, report.fetches].some(rows => rows.length);

function hardwarePage() {
    const {levels, latencies, tlb, fetches} = report;
    return [
        levels.length > 0 &&
            card(
                "Where the data came from",
                null,
                table(levels, [
                    shareColumn(levels, "Accesses"),
                    {title: "Answered by", value: row => row.level},
                    {
                        title: "Of all latency",
                        style: "bar",
                        value: row => row.weight_share,
                        cell: row => shareBar(row.weight_share ?? 0),
                    },
                    numberColumn("Mean cycles", row => row.mean_latency, numberText),
                    {...objectColumn("Mostly"), minor: true},
                ]),
            ),
        latencies.length > 0 &&
            card(
                "Latency",
                muted("samples by cycles, from each bar's label up to the next"),
                barChart(
                    latencies.map(row => ({
                        label: shortCount(row.least_cycles),
                        value: row.samples,
                        text: row.samples ? percent(row.share) : "",
                        title: `${countText(row.least_cycles)} to ${countText(row.most_cycles)} cycles: ${counted(row.samples, "sample")}`,
                    })),
                ),
            ),
        tlb.length > 0 &&
            card(
                "Data TLB",
                null,
                table(tlb, [
                    shareColumn(tlb, "Accesses"),
                    {title: "Result", value: row => row.result},
                    numberColumn("Samples", row => row.samples),
                    objectColumn("Mostly"),
                ]),
            ),
        fetches.length > 0 &&
            card(
                "Instruction fetches",
                null,
                table(fetches, [
                    {
                        title: "Function",
                        style: "name",
                        value: row => row.function,
                        cell: row => [mono(row.function), " ", muted(row.module)],
                    },
                    numberColumn("Misses", row => row.misses),
                    numberColumn("TLB misses", row => row.tlb_misses),
                    numberColumn("Fetches", row => row.fetches),
                    numberColumn("Mean cycles", row => row.mean_latency, numberText),
                ]),
            ),
    ];
}

/** @param {number} mean */
const meanText = mean => (mean < 10 ? decimalText(mean, 1) : countText(mean));

function ranksPage() {
    const rows = indexedObjects.flatMap(object => (object.spread ? [{...object, ...object.spread}] : []));
    const widest = largest(rows.map(row => row.most));
    const files = [...report.files].sort((a, b) => collator.compare(inputText(a), inputText(b)));
    return [
        card(
            "Samples in each file",
            null,
            barChart(
                files.map(file => ({
                    label: file.rank ?? inputText(file),
                    value: file.samples,
                    text: shortCount(file.samples),
                    title: `${inputText(file)}: ${counted(file.samples, "sample")}`,
                })),
            ),
        ),
        card(
            "Spread of each object",
            muted("samples in a file: least to most, and the mean"),
            table(rows, [
                shareColumn(rows),
                dataColumn,
                {
                    title: "Spread",
                    minor: true,
                    value: row => row.most - row.least,
                    cell: row =>
                        html("span.spread", {
                            style: `--least: ${row.least / widest}; --mean: ${row.mean / widest}; --most: ${row.most / widest}`,
                        }),
                },
                {...numberColumn("Least", row => row.least), minor: true},
                {...numberColumn("Mean", row => row.mean, meanText), minor: true},
                {...numberColumn("Most", row => row.most), minor: true},
                numberColumn("Most ÷ mean", row => row.imbalance, numberText),
                {
                    title: "Most in",
                    value: row => report.files[row.most_in] && inputText(report.files[row.most_in]),
                },
            ]),
        ),
        card(
            "Files",
            null,
            table(
                files,
                [
                    {
                        title: "File",
                        style: "name",
                        value: file => file.path,
                        cell: file => mono(file.path ?? ""),
                    },
                    {title: "Rank", value: file => file.rank},
                    {title: "Host", minor: true, value: file => file.host},
                    numberColumn("Samples", file => file.samples),
                    numberColumn("User CPU", file => file.user_seconds, secondsText),
                ],
                10,
            ),
            note(leftOut(files.length, report.counts.files, "files")),
        ),
    ];
}
