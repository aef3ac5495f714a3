// Page faults: whose pages they were, and which code touched them.

const hasFaults = report.objects.some(object => object.page_faults);

/** @param {Item} item */
const repeatedPart = ({page_faults: all, repeated_page_faults: again}) => (all ? (again ?? 0) / all : null);

function faultsPage() {
    const rows = groupedItems
        .filter(item => item.page_faults)
        .sort((a, b) => (b.page_faults ?? 0) - (a.page_faults ?? 0));
    const own = leaves.filter(leaf => leaf.part === "page_faults"),
        mark = report.time_estimated ? "~" : "";
    return [
        adviceList(
            report.advice.filter(advice => advice.kind === "page-faults"),
            true,
        ),
        card(
            "Page faults",
            muted(
                `${countText(report.page_faults ?? 0)}, with ${mark}${percent(report.division.page_faults)} ${OF_ALL}`,
            ),
            html(
                "p.caption",
                {},
                "A page faults when it is first touched, and again each time that it was given back to the kernel. Keeping the block avoids those.",
            ),
            table(rows, [
                {
                    title: "Faults",
                    style: "bar",
                    value: row => row.page_faults,
                    cell: row =>
                        shareBar(
                            row.page_faults ?? 0,
                            rows[0].page_faults ?? 1,
                            shortCount(row.page_faults ?? 0),
                        ),
                },
                itemColumn,
                numberColumn("Again", repeatedPart, percent),
                {
                    ...numberColumn(
                        "In the kernel",
                        row => row.kernel_share,
                        share => mark + percent(share),
                    ),
                    minor: true,
                },
                sizeColumn,
                hottestColumn,
            ]),
        ),
        own.length > 0 &&
            card(
                "Where they happen",
                null,
                flameGraph(
                    flameTree("page faults", own, leaf => [...callSteps(leaf).reverse(), ...dataSteps(leaf)]),
                ),
            ),
    ];
}
