// An Intel die's tiles, with the traffic that arrives at each.

const TILE = {width: 96, height: 60, across: 176, down: 112};

/** @type {Record<string, [number, number]>} */
const TRAVEL = {up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0]};

/** @param {Tile} tile @param {string} ring */
function arrivals(tile, ring) {
    const counts = Object.values(tile.traffic?.[ring] ?? {}).flatMap(count =>
        count === null ? [] : [count],
    );
    return counts.length ? sum(counts) : null;
}

/** The arrow that ends at a tile's edge. Opposite directions keep to their own side.
 * @param {string} way @param {number} count @param {number} heat */
function meshArrow(way, count, heat) {
    const [dx, dy] = TRAVEL[way],
        length = (dx ? TILE.across - TILE.width : TILE.down - TILE.height) - 8,
        half = 1 + 4 * heat;
    const tip = {x: (-dx * (TILE.width + 8)) / 2 - dy * 10, y: (-dy * (TILE.height + 8)) / 2 + dx * 9};
    return svg(
        "g",
        {transform: `translate(${tip.x} ${tip.y})`},
        svg("path", {
            class: "heat",
            style: `--heat: ${0.15 + 0.85 * heat}`,
            transform: `matrix(${dx} ${dy} ${-dy} ${dx} 0 0)`,
            d: `M0 0l-9 ${half + 3}v-3H${-length}v${-2 * half}H-9v-3z`,
        }),
        svg(
            "text",
            {
                class: "count",
                x: (-dx * length) / 2 - dy * 9,
                y: (-dy * length) / 2 + dx * 16 + 4,
                "text-anchor": dx ? "middle" : dy > 0 ? "end" : "start",
            },
            shortCount(count),
        ),
    );
}

/** @param {Die} die @param {string} ring @param {(tile: Tile) => ?number} heatOf */
function drawDie(die, ring, heatOf) {
    const hottest = largest(die.tiles.map(tile => heatOf(tile) ?? 0)) || 1;
    const busiest = largest(
        die.tiles.flatMap(tile => Object.values(tile.traffic?.[ring] ?? {}).map(count => count ?? 0)),
    );
    const tiles = die.tiles.map(tile => {
        const value = heatOf(tile),
            heat = (value ?? 0) / hottest;
        const lines =
            tile.kind === "cha"
                ? [
                      `CHA ${tile.cha}`,
                      tile.cpu !== null && `CPU ${tile.cpu}`,
                      value !== null && shortCount(value),
                  ]
                : [tile.kind === "imc" ? "memory" : "disabled"];
        return svg(
            "g",
            {transform: `translate(${(tile.column ?? 0) * TILE.across} ${(tile.row ?? 0) * TILE.down})`},
            svg(
                "g",
                {class: `tile ${tile.kind}${heat > FIERCE ? " fierce" : ""}`},
                svg("rect", {
                    class: value === null ? null : value ? "heat" : "heat faint",
                    style: `--heat: ${heat}`,
                    rx: 8,
                    x: -TILE.width / 2,
                    y: -TILE.height / 2,
                    width: TILE.width,
                    height: TILE.height,
                }),
                lines
                    .filter(Boolean)
                    .map((text, index, all) =>
                        svg("text", {y: 4 + 16 * (index - (all.length - 1) / 2)}, text),
                    ),
            ),
            Object.entries(tile.traffic?.[ring] ?? {}).map(
                ([way, count]) =>
                    count !== null && count > busiest / 100 && meshArrow(way, count, count / busiest),
            ),
        );
    });
    const width = (die.columns ?? 0) * TILE.across + 80,
        height = (die.rows ?? 0) * TILE.down + 52;
    return html(
        "div.scroll",
        {},
        svg(
            "svg",
            {
                class: "die",
                role: "img",
                "aria-label": `The tiles of socket ${die.id}`,
                style: `max-width: ${width}px; min-width: ${0.7 * width}px`,
                viewBox: `${-TILE.across / 2 - 40} ${-TILE.down / 2 - 26} ${width} ${height}`,
            },
            tiles,
        ),
    );
}

/** @param {Die} die */
function dieCard(die) {
    const chas = die.tiles.filter(tile => tile.kind === "cha"),
        view = html("div");
    const rings = [...new Set(chas.flatMap(tile => Object.keys(tile.traffic ?? {})))];
    const events = [...new Set(chas.flatMap(tile => Object.keys(tile.counts ?? {})))].filter(
        name => !/^(UP|DOWN|LEFT|RIGHT)_.._READ$|CLOCKTICKS/.test(name),
    );
    let ring = rings[0],
        colour = "arrivals";

    const draw = () =>
        view.replaceChildren(
            html(
                "div",
                {},
                die.rows
                    ? drawDie(die, ring, tile =>
                          colour === "arrivals" ? arrivals(tile, ring) : (tile.counts?.[colour] ?? null),
                      )
                    : note("The layout of this die is not known, so its tiles are only listed."),
                table(
                    chas,
                    [
                        {title: "CHA", value: tile => tile.cha},
                        {title: "CPU", value: tile => tile.cpu},
                        ...Object.keys(TRAVEL).map(way =>
                            numberColumn(
                                `Going ${way}`,
                                (/** @type {Tile} */ tile) => tile.traffic?.[ring]?.[way],
                            ),
                        ),
                        ...events.map(name =>
                            numberColumn(name, (/** @type {Tile} */ tile) => tile.counts?.[name]),
                        ),
                    ],
                    die.rows ? 6 : 64,
                ),
            ),
        );

    const choices = [
        choice("Ring", rings, name => ((ring = name), draw())),
        choice("Colour by", ["arrivals", ...events], name => ((colour = name), draw())),
    ];
    return card(
        `Socket ${die.id}`,
        choices,
        die.rows !== null &&
            rings.length > 0 &&
            html(
                "p.caption",
                {},
                `An arrow counts arrivals on ${rings.length > 1 ? "the chosen" : `the ${ring.toUpperCase()}`} ring at the tile that it points to. Those under 1% of the busiest are not drawn.`,
                die.mirroring === "assumed" &&
                    " Which columns are mirrored is assumed, so left and right may be swapped.",
            ),
        view,
    );
}

/** @param {Mesh} mesh */
const meshPage = mesh => [
    messageList(
        [
            mesh.seconds === null
                ? `The layout of ${mesh.cpu}; nothing was counted.`
                : `Counted on the whole machine (${mesh.cpu}) over ${secondsText(mesh.seconds)}, separately from the samples.` +
                  (mesh.estimated ? " The counters took turns, so these are estimates." : ""),
        ],
        "unknown",
    ),
    ...mesh.sockets.map(dieCard),
    ...mesh.notes.map(note),
];
