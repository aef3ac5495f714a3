// Findings: what is wrong, what is at stake, and what to change.

/** @type {Record<string, string | undefined>} */
const ADVICE_TITLES = {
    "false-sharing": "False sharing",
    "true-sharing": "True sharing",
    "field-order": "Field order",
    "pointer-chase": "Pointer chase",
    stride: "Wide stride",
    remote: "Remote memory",
    "page-faults": "Repeated page faults",
    scattered: "Scattered reads",
    bandwidth: "Memory bandwidth",
    allocator: "Time in the allocator",
    spinning: "Spinning",
};
const FINDINGS_AT_FIRST = 3;

/** @param {string} style @param {string} figure @param {string} unit @param {Child[]} title @param {Child[]} body */
const finding = (style, figure, unit, title, body) =>
    html(
        `li.${style}`,
        {},
        html("div.cost", {}, html("b", {}, figure), muted(unit)),
        html("div", {}, html("h3", {}, title), body),
    );

/** @param {string} label @param {HTMLElement[]} findings */
function findingList(label, findings) {
    const rest = findings.slice(FINDINGS_AT_FIRST);
    return (
        findings.length > 0 &&
        html(
            "section.findings",
            {"aria-label": label},
            html("ul", {}, findings.slice(0, FINDINGS_AT_FIRST)),
            rest.length > 0 &&
                showMore(`Show ${counted(rest.length, "more finding")}`, () => [html("ul", {}, rest)]),
        )
    );
}

/** Without the verdict and share, which stand beside it. @param {Advice} advice */
const evidenceText = ({evidence}) =>
    evidence
        .replace(/^False sharing, \S+% of \w+: /, "")
        .replace(/^True sharing, \S+% of \w+: t/, "T")
        .replace(/, \S+% of the \w+\.$/, ".");

/** Makes links of places such as "solver.c:12", and code of settings such as "NAME=value". @param {string} text */
const markedUp = text =>
    text.split(/([\w.+-]+\.\w+:\d+|\b[A-Z_]{4,}=\S*[^\s.,])/).map((piece, index) => {
        if (index % 2 === 0) return piece;
        if (piece.includes("=")) return html("code", {}, piece);
        const [name, line] = piece.split(":"),
            files = report.sources?.filter(source => fileName(source.path) === name) ?? [];
        return files.length === 1 && files[0].lines?.[Number(line)] !== undefined
            ? html("a", {href: `#source/${sourceIndex(files[0].path)}/${line}`}, piece)
            : piece;
    });

/** @param {Advice} advice */
function adviceSubject({object, link, of_group}) {
    const group = of_group && groupOfObject.get(link ?? -1);
    if (group) return itemLink(groupItem(group));
    return link === null ? mono(object ?? "") : objectLink(link);
}

/** @param {Advice[]} advice @param {boolean} linked */
const adviceList = (advice, linked) =>
    findingList(
        "Advice",
        advice.map(each =>
            finding(
                "",
                percent(each.share),
                OF_ALL,
                [
                    ADVICE_TITLES[each.kind] ?? each.kind,
                    ...((linked || each.of_group) && each.object ? [" in ", adviceSubject(each)] : []),
                ],
                [html("p", {}, markedUp(evidenceText(each))), html("p.remedy", {}, markedUp(each.remedy))],
            ),
        ),
    );

/** @param {number[]} objects */
const adviceOn = objects =>
    adviceList(
        report.advice.filter(advice => objects.includes(advice.link ?? -1)),
        objects.length > 1,
    );
