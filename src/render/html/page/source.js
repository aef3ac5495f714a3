// Source text with samples in the margin.

/** @typedef {{line: number, share?: number, remark?: Child}} Mark */

const sourceIndices = new Map((report.sources ?? []).map((source, index) => [source.path, index]));

/** -1 unless the report holds its text. @param {?string} path */
function sourceIndex(path) {
    const index = sourceIndices.get(path ?? "") ?? -1;
    return report.sources?.[index]?.lines ? index : -1;
}

/** @param {Frame} frame */
const sourceLine = frame => report.sources?.[sourceIndex(frame.file)]?.lines?.[frame.line ?? 0];

const KEYWORDS =
    "auto|bool|break|case|char|class|const|constexpr|continue|default|do|double|else|enum|float|fn|for|func|" +
    "goto|if|impl|in|inline|int|let|long|loop|match|mut|new|pub|return|short|sizeof|static|struct|switch|template|typedef|" +
    "union|unsafe|unsigned|void|volatile|while";
const TOKENS = new RegExp(
    String.raw`(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/|$))|("(?:\\.|[^"\\])*"|\b\d[\w.]*)|\b(${KEYWORDS})\b`,
    "g",
);

/** Colours one line by itself, which suits the C family. @param {string} text */
function coloured(text) {
    /** @type {Child[]} */
    const pieces = [];
    let done = 0;
    for (const match of text.matchAll(TOKENS)) {
        pieces.push(
            text.slice(done, match.index),
            html(match[1] ? "span.comment" : match[2] ? "span.literal" : "span.keyword", {}, match[0]),
        );
        done = match.index + match[0].length;
    }
    return [...pieces, text.slice(done)];
}

const HOT_LINES_SHOWN = 6,
    REMARKS_MAX = 3;

/** The sum of the marks on each line, hottest first. @param {Mark[]} marks */
const heatsOf = marks =>
    [...groupBy(marks, mark => mark.line)]
        .map(([line, same]) => ({line, share: sum(same.map(mark => mark.share ?? 0))}))
        .sort((a, b) => b.share - a.share);

/** @param {number} number @param {string} text @param {Mark[]} marks @param {number} hottest @param {boolean} afterGap */
function sourceRow(number, text, marks, hottest, afterGap) {
    const share = sum(marks.map(mark => mark.share ?? 0));
    const notable = marks.filter(mark => mark.share === undefined || share >= hottest / 50),
        remarks = notable.filter(mark => mark.remark);
    return html(
        `tr${notable.length ? ".marked" : ""}${afterGap ? ".after-gap" : ""}`,
        {"data-line": number},
        share ? heated("td.margin", share / hottest, {}, percent(share)) : html("td.margin"),
        html("td.line-number", {}, String(number)),
        html(
            "td.text",
            {},
            coloured(text),
            remarks.slice(0, REMARKS_MAX).map(mark => html("span.remark", {}, mark.remark)),
            remarks.length > REMARKS_MAX &&
                html("span.remark", {}, `and ${remarks.length - REMARKS_MAX} more`),
        ),
    );
}

/**
 * @param {string} path
 * @param {Mark[]} marks
 * @param {number} hottest The share that gets the full colour.
 * @param {number[]} [around] Shows only the lines near these, with a link to the rest.
 */
function listing(path, marks, hottest, around) {
    const index = sourceIndices.get(path) ?? -1,
        source = report.sources?.[index],
        lines = source?.lines;
    if (!lines) {
        const why =
            source?.missing ??
            (report.sources
                ? "It was left out to keep this report small."
                : "This report was made without source.");
        return html("div.listing", {}, html("div.file", {}, mono(path), muted(`Not shown. ${why}`)));
    }
    const byLine = groupBy(marks, mark => mark.line);
    const numbers = Object.keys(lines)
        .map(Number)
        .filter(number => around?.some(line => Math.abs(line - number) <= 3) ?? true);
    return html(
        "div.listing",
        {},
        html(
            "div.file",
            {},
            around ? html("a.mono", {href: `#source/${index}/${around[0]}`}, path) : mono(path),
            source.unchecked && [
                chip("unchecked", "warning"),
                muted(`Read from ${source.unchecked}, which may not be what was compiled.`),
            ],
        ),
        html(
            "div.scroll",
            {},
            html(
                "table",
                {},
                numbers.map((number, row) =>
                    sourceRow(
                        number,
                        lines[number],
                        byLine.get(number) ?? [],
                        hottest,
                        row > 0 && number > numbers[row - 1] + 1,
                    ),
                ),
            ),
        ),
    );
}

/** The lines that wait most for one object. @param {DataObject} object */
function sourceCard(object) {
    const marks = object.code.flatMap(({file, line, share}) => (file && line ? [{file, line, share}] : []));
    const files = groupBy(marks, mark => mark.file);
    const hot = [...files]
        .flatMap(([file, own]) => heatsOf(own).map(heat => ({...heat, file})))
        .sort((a, b) => b.share - a.share)
        .slice(0, HOT_LINES_SHOWN);
    return (
        hot.length > 0 &&
        card(
            "Source",
            muted("the lines that wait most for it"),
            [...groupBy(hot, heat => heat.file)].map(([file, heats]) =>
                listing(
                    file,
                    files.get(file) ?? [],
                    hot[0].share,
                    heats.map(heat => heat.line),
                ),
            ),
        )
    );
}

/** @param {string} index @param {string} line */
function sourcePage(index = "", line = "") {
    const source = itemAt(report.sources ?? [], index);
    if (!source) return notFound(`This report has no source file “${index}”.`);
    const rows = report.code.filter(row => row.file === source.path && row.line);
    /** @type {Mark[]} */
    const marks = rows.map(row => ({
        line: row.line ?? 0,
        share: row.share,
        remark: waitsFor(row) && html("span", {}, "waits for ", referenceLink(row)),
    }));
    report.objects.forEach(({site}, object) => {
        if (site[0]?.file === source.path)
            marks.push({
                line: site[0].line ?? 0,
                remark: html("span", {}, "allocates ", objectLink(object)),
            });
    });
    const text = listing(source.path, marks, heatsOf(marks)[0]?.share ?? 0);
    const target = text.querySelector(`[data-line="${Number(line)}"]`);
    target?.classList.add("target");
    return [
        messageList(
            line && source.lines && !target
                ? [`Line ${line} is not in this report, which holds only the lines near those that it names.`]
                : [],
            "warning",
        ),
        card(
            fileName(source.path),
            muted(`${percent(sum(rows.map(row => row.share)))} ${IS_TIME ? OF_ALL : "of samples"}`),
            text,
        ),
    ];
}
