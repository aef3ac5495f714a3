// An object's addresses against time.

/** From 0 to 1, and its square is the cell's part of the peak. @param {HeatMap} map @param {number} row @param {number} column */
const heatAt = (map, row, column) => (map.rows[row].charCodeAt(column) - "?".charCodeAt(0)) / 63;

/** How the share of these objects is spread over sixteenths of the run. Null if none has a map. @param {Item} item */
function heatByTime({objects}) {
    const mapped = objects.flatMap(index => (report.objects[index]?.heat ? [report.objects[index]] : []));
    const shares = new Array(16).fill(0);
    for (const {heat, share} of mapped) {
        const map = /** @type {HeatMap} */ (heat),
            columns = [...map.rows[0]].map((_, column) =>
                sum(map.rows.map((_, row) => heatAt(map, row, column) ** 2)),
            );
        const scale = share / sum(columns);
        columns.forEach(
            (each, column) => (shares[Math.floor((column * 16) / columns.length)] += each * scale),
        );
    }
    return sum(shares) > 0 ? shares : null;
}

/** @param {number[]} columns */
function sparkline(columns) {
    const most = largest(columns);
    const steps = columns.map((heat, column) => `V${(1 - heat / most).toFixed(2)}H${column + 1}`).join("");
    return svg(
        "svg",
        {
            class: "sparkline",
            viewBox: `0 0 ${columns.length} 1`,
            preserveAspectRatio: "none",
            "aria-hidden": "true",
        },
        svg("path", {d: `M0 1${steps}V1z`}),
    );
}

/** As a part of the run. @param {number[]} columns */
const meanTime = columns =>
    sum(columns.map((heat, column) => (heat * column) / columns.length)) / sum(columns);

/** @param {HeatMap} map */
const rowsOf = map =>
    map.bands.flatMap(band =>
        Array.from({length: band.rows}, (_, step) => ({
            band,
            step,
            address: `0x${(BigInt(band.start) + BigInt(step) * BigInt(map.row_bytes)).toString(16)}`,
        })),
    );

/** Each band's address, and offsets from it where there is room. @param {HeatMap} map */
function addressLabels(map) {
    const rows = rowsOf(map),
        spacing = 2 ** Math.ceil(Math.log2(Math.max(rows.length / 7, 1)));
    let last = -Infinity;
    return rows.map((row, index) => {
        const crowded =
            index - last < rows.length / 14 || (row.step > 0 && row.band.rows - row.step < spacing / 2);
        if (row.step % spacing || crowded) return null;
        last = index;
        return html(
            row.step ? "span" : "b",
            {style: `bottom: ${(100 * index) / rows.length}%`},
            row.step ? `+${sizeText(row.step * map.row_bytes)}` : row.address,
        );
    });
}

/** @param {HeatMap} map */
function drawHeatMap(map) {
    const rows = rowsOf(map),
        height = rows.length,
        width = map.rows[0].length;
    const cursor = svg("rect", {class: "cursor", width: 1, height: 1, visibility: "hidden"});
    const readout = html("p.note", {"aria-live": "polite"}, "Point at a cell, or use the arrow keys.");
    const cells = rows.flatMap((_, row) =>
        Array.from(
            {length: width},
            (_, column) =>
                heatAt(map, row, column) > 0 &&
                svg("rect", {
                    class: "heat",
                    x: column,
                    y: height - 1 - row,
                    width: 1,
                    height: 1,
                    style: `--heat: ${heatAt(map, row, column)}`,
                }),
        ),
    );
    const breaks = rows.map(
        (row, index) =>
            index > 0 && !row.step && svg("path", {class: "break", d: `M0 ${height - index}H${width}`}),
    );
    const plot = html(
        "div.plot",
        {
            tabindex: 0,
            role: "img",
            "aria-label": "Samples by address and time",
            style: `height: ${Math.min(Math.max(height * 14, 48), 300)}px`,
        },
        svg("svg", {viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none"}, cells, breaks, cursor),
    );
    let at = {column: 0, row: 0};

    /** @param {number} column @param {number} row */
    function point(column, row) {
        at = {column: Math.max(0, Math.min(column, width - 1)), row: Math.max(0, Math.min(row, height - 1))};
        fill(cursor, {x: at.column, y: height - 1 - at.row, visibility: "visible"}, []);
        const samples = heatAt(map, at.row, at.column) ** 2 * map.peak;
        readout.textContent =
            `${sizeText(map.row_bytes)} at ${rows[at.row].address}, ${secondsText((report.heat_seconds * at.column) / width)} ` +
            `into the run: ${samples ? `about ${counted(Math.max(samples, 1), "sample")}` : "none seen"}.`;
    }

    plot.addEventListener("pointermove", event => {
        const box = plot.getBoundingClientRect();
        point(
            Math.floor(((event.clientX - box.left) / box.width) * width),
            Math.floor(((box.bottom - event.clientY) / box.height) * height),
        );
    });
    plot.addEventListener("keydown", event => {
        const step = ARROWS[event.key];
        if (!step) return;
        event.preventDefault();
        point(at.column + step[0], at.row - step[1]);
    });
    const times = [0, 1, 2, 3, 4].map(quarter =>
        html("span", {}, quarter ? secondsText((report.heat_seconds * quarter) / 4) : "0"),
    );
    return [
        html(
            "div.heat-map",
            {},
            html("div.addresses", {}, addressLabels(map)),
            plot,
            html("div.times", {}, times),
        ),
        readout,
    ];
}

/** @param {DataObject} object */
function heatCard({heat}) {
    const title = "Address against time";
    if (!heat)
        return card(
            title,
            null,
            note(
                heat === null
                    ? "Too few exact addresses were seen for a map."
                    : "The map was left out to keep this report small. --top 0 includes everything.",
            ),
        );
    return card(
        title,
        legend([["ramp", "few to many samples"]]),
        html(
            "p.caption",
            {},
            `Drawn from ${countText(heat.points)} addresses, in rows of ${sizeText(heat.row_bytes)}.`,
            heat.bands.length > 1 && " Dashed lines stand for gaps that were cut out.",
            heat.by_breakpoint &&
                " Breakpoints saw most of them, so they show where it was read, and only roughly when.",
            report.counts.files > 1 &&
                " They are from the file in which it is hottest, scaled to all the files.",
        ),
        drawHeatMap(heat),
    );
}
