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

const KEYWORDS = "auto|bool|break|case|char|class|const|constexpr|continue|default|do|double|else|enum|float|fn|for|func|" +
    "goto|if|impl|in|inline|int|let|long|loop|match|mut|new|pub|return|short|sizeof|static|struct|switch|template|typedef|" +
    "union|unsafe|unsigned|void|volatile|while";
const TOKENS = new RegExp(String.raw`(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/|$))|("(?:\\.|[^"\\])*"|\b\d[\w.]*)|\b(${KEYWORDS})\b`, "g");

/** Colours one line by itself, which suits the C family. @param {string} text */
function coloured(text) {
    /** @type {Child[]} */
    const pieces = [];
    let done = 0;
    for (const match of text.matchAll(TOKENS)) {
        pieces.push(text.slice(done, match.index), html(match[1] ? "span.comment" : match[2] ? "span.literal" : "span.keyword", {}, match[0]));
        done = match.index + match[0].length;
    }
    return [...pieces, text.slice(done)];
}

/**
 * @param {string} path
 * @param {Mark[]} marks
 * @param {number} context How many lines to show either side of a mark, as far as the report holds them.
 * @param {number} hottest The share that gets the full colour.
 */
function listing(path, marks, context, hottest) {
    const source = report.sources?.[sourceIndices.get(path) ?? -1], lines = source?.lines;
    const why = source?.missing ?? (report.sources ? "It was left out to keep this report small." : "This report was made without source.");
    const heading = html("div.file", {}, mono(path), lines ? source.unchecked && html("span", {}, chip("unchecked", "warning"), " ", muted(`Read from ${source.unchecked}, which may not be what was compiled.`)) : muted(`Not shown. ${why}`));
    if (!lines) return html("div.listing", {}, heading);
    const byLine = groupBy(marks, mark => mark.line), marked = [...byLine.keys()];
    const numbers = Object.keys(lines).map(Number).filter(number => context === Infinity || marked.some(line => Math.abs(line - number) <= context));
    return html("div.listing", {}, heading, html("div.scroll", {}, html("table", {}, numbers.map((number, index) => {
        const own = byLine.get(number) ?? [], share = sum(own.map(mark => mark.share ?? 0));
        return html(`tr${own.length ? ".marked" : ""}${index && number > numbers[index - 1] + 1 ? ".after-gap" : ""}`, {"data-line": number},
            share ? heated("td.margin", share / hottest, {}, percent(share)) : html("td.margin"),
            html("td.line-number", {}, String(number)),
            html("td.text", {}, coloured(lines[number]), own.map(mark => mark.remark && html("span.remark", {}, mark.remark))));
    }))));
}

/** The lines that wait for one object. @param {DataObject} object */
function sourceCard(object) {
    const files = [...groupBy(object.code.filter(code => code.file && code.line), code => code.file ?? "")];
    const marksOf = (/** @type {Code[]} */ codes) => codes.map(code => ({line: code.line ?? 0, share: code.share}));
    const hottest = largest(files.flatMap(([, codes]) => [...groupBy(codes, code => code.line).values()].map(same => sum(same.map(code => code.share)))));
    return files.length > 0 && card("Source", muted("samples at this object"), files.map(([path, codes]) => listing(path, marksOf(codes), 3, hottest)));
}

/** @param {string} index @param {string} line */
function sourcePage(index, line) {
    const source = report.sources?.[Number(index)];
    if (!source) return null;
    const rows = report.code.filter(row => row.file === source.path && row.line);
    /** @type {Mark[]} */
    const marks = rows.map(row => ({line: row.line ?? 0, share: row.share, remark: waitsFor(row) && html("span", {}, "waits for ", namedObjectLink(row.object))}));
    report.objects.forEach(({site, name}, object) => {
        if (site[0]?.file === source.path) marks.push({line: site[0].line ?? 0, remark: html("span", {}, "allocates ", objectLink(object, name))});
    });
    const hottest = largest([...groupBy(marks, mark => mark.line).values()].map(same => sum(same.map(mark => mark.share ?? 0))));
    const text = listing(source.path, marks, Infinity, hottest);
    text.querySelector(`[data-line="${Number(line)}"]`)?.classList.add("target");
    return [card(fileName(source.path), muted(`${percent(sum(rows.map(row => row.share)))} ${OF_ALL}`), text)];
}
