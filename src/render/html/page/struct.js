// A struct drawn across its cache lines.

const LINES_ALWAYS_DRAWN = 8;

/** Byte numbers above a cache line. */
const byteRuler = () =>
    html(
        "div.lane.ruler",
        {"aria-hidden": "true"},
        html("span"),
        html(
            "div",
            {},
            Array.from({length: 8}, (_, eighth) =>
                html("span", {}, String((eighth * report.caches.line) / 8)),
            ),
        ),
    );

/** @param {number} offset Within the line. @param {number} size */
const bytesStyle = (offset, size) =>
    `left: ${(100 * offset) / report.caches.line}%; width: ${(100 * Math.min(size, report.caches.line - offset)) / report.caches.line}%`;

/** @param {Segment} segment @param {number} start Of the line. @param {number} hottest */
function drawSegment(segment, start, hottest) {
    const from = Math.max(segment.offset, start),
        size = segment.offset + segment.size - from;
    const share = segment.samples > 0 && percent(segment.share);
    const attributes = {
        style: bytesStyle(from - start, size),
        title: [
            segment.name ?? "hole",
            segment.type,
            `${segment.flexible ? "any length" : counted(segment.size, "byte")} at +${segment.offset}`,
            share,
        ]
            .filter(Boolean)
            .join(", "),
    };
    if (!segment.name) return html("span.bytes.hole", attributes);
    const label = [
        html("span.mono", {}, (from > segment.offset ? "…" : "") + segment.name),
        share && from === segment.offset && html("b", {}, share),
    ];
    return share
        ? heated("span.bytes", segment.share / (hottest || 1), attributes, label)
        : html("span.bytes.cold", attributes, label);
}

/** Of a large struct: its ends, and the lines where a sampled field begins or ends. @param {Layout} layout */
function linesToDraw(layout) {
    const size = report.caches.line,
        count = Math.ceil(layout.size / size);
    if (count <= LINES_ALWAYS_DRAWN) return Array.from({length: count}, (_, line) => line);
    const edges = layout.segments
        .filter(segment => segment.samples)
        .flatMap(segment => [segment.offset, segment.offset + segment.size - 1])
        .map(offset => Math.floor(offset / size));
    return [...new Set([0, count - 1, ...edges])].sort((a, b) => a - b);
}

/** @param {Layout} layout */
function drawStruct(layout) {
    const size = report.caches.line,
        hottest = largest(layout.segments.map(segment => segment.share));
    return html(
        "div.scroll",
        {},
        html(
            "div.lanes",
            {},
            byteRuler(),
            linesToDraw(layout).flatMap((line, index, lines) => {
                const start = line * size,
                    skipped = index ? line - lines[index - 1] - 1 : 0;
                const segments = layout.segments.filter(
                    segment => segment.offset < start + size && segment.offset + segment.size > start,
                );
                return [
                    skipped > 0 &&
                        html(
                            "div.lane.skipped",
                            {},
                            html("span"),
                            html("div", {}, `${counted(skipped, "more line")}`),
                        ),
                    html(
                        `div.lane${segments.some(segment => segment.samples) ? "" : ".quiet"}`,
                        {},
                        html("span.mono", {}, `+${start}`),
                        html(
                            "div",
                            {},
                            segments.map(segment => drawSegment(segment, start, hottest)),
                        ),
                    ),
                ];
            }),
        ),
    );
}

/**
 * @template {Segment} Row
 * @param {Row[]} rows
 * @returns {Column<Row>}
 */
function fieldShareColumn(rows) {
    const share = shareColumn(rows);
    return {...share, cell: row => (row.samples ? share.cell?.(row) : muted(row.name ? "cold" : ""))};
}

/** @type {Column<{type: ?string}>} */
const typeColumn = {
    title: "Type",
    style: "name",
    minor: true,
    value: row => row.type,
    cell: row => html("span.mono.muted", {}, row.type),
};

/** @type {Column<{latency: ?string}>} */
const latencyColumn = {title: "Latency", style: "words", minor: true, value: row => row.latency};

/** @param {Layout} layout @param {?number} hotBytes The figure that advice gives too. */
function structCard(layout, hotBytes) {
    const holes = sum(layout.segments.filter(segment => !segment.name).map(segment => segment.size));
    const rows = [...layout.segments].sort((a, b) => b.share - a.share);
    return card(
        "Across its cache lines",
        legend([
            ["ramp", "sampled"],
            ["cold", "cold"],
            ["hole", "hole"],
        ]),
        html(
            "p.caption",
            {},
            mono(layout.name),
            ` takes ${counted(layout.size, "byte")}`,
            !!hotBytes && `, ${countText(hotBytes)} of them in hot fields`,
            holes > 0 && ` and ${countText(holes)} in holes`,
            ". It is drawn as if it began a line.",
        ),
        drawStruct(layout),
        table(
            rows,
            [
                fieldShareColumn(rows),
                {
                    title: "Field",
                    style: "name",
                    value: row => row.name ?? "(hole)",
                    cell: row => (row.name ? mono(row.name) : muted("hole")),
                },
                typeColumn,
                latencyColumn,
                numberColumn("Offset", row => row.offset),
                {
                    ...numberColumn("Size", row => row.size),
                    cell: row => (row.flexible ? "any" : countText(row.size)),
                },
            ],
            6,
        ),
    );
}

/** For a stack's variables, and for offsets where there is no type. @param {DataObject} object */
function fieldsCard(object) {
    return card(
        object.fields.every(field => field.name.startsWith("+")) ? "Offsets" : "Variables and fields",
        null,
        table(
            object.fields,
            [
                shareColumn(object.fields),
                {title: "Name", style: "name", value: field => field.name, cell: field => mono(field.name)},
                latencyColumn,
                numberColumn("Size", field => field.size),
            ],
            8,
        ),
    );
}
