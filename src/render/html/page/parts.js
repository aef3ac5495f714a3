// Small pieces of page. Names are untrusted, so they only ever become text nodes and attribute values.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        if (value !== null && value !== undefined && value !== false)
            element.setAttribute(name, String(value));
    for (const child of children.flat()) if (child) element.append(child);
    return element;
}

/**
 * @param {string} name A tag and its classes: "div.card.wide".
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
function html(name, attributes = {}, ...children) {
    const [tag, ...classes] = name.split(".");
    return fill(
        document.createElement(tag),
        {class: classes.filter(Boolean).join(" ") || null, ...attributes},
        children,
    );
}

/** @param {string} tag @param {Attributes} attributes @param {...(Child | Child[])} children */
const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} title @param {Child | Child[]} aside @param {...(Child | Child[])} children */
const card = (title, aside, ...children) =>
    html(
        "section.card",
        {},
        html("div.card-head", {}, html("h2", {}, title), html("div.aside", {}, aside)),
        ...children,
    );

/** @param {Child} text */
const note = text => text && html("p.note", {}, text);

/** @param {string} text */
const mono = text => html("span.mono", {}, text);

/** @param {string} text */
const muted = text => html("span.muted", {}, text);

/** @param {string} text @param {string} hue One of the style sheet's hue classes. */
const chip = (text, hue) => html(`span.chip.hue-${hue}`, {}, text);

/** @param {string} text @param {() => void} act */
function button(text, act) {
    const element = html("button", {type: "button"}, text);
    element.addEventListener("click", act);
    return element;
}

/** Buttons of which one is pressed. Calls `choose` for that one at once.
 * @param {string} label @param {string[]} names @param {(name: string) => void} choose */
function choice(label, names, choose) {
    const chosen = setting(label, names[0]);

    function show() {
        buttons.forEach((each, index) =>
            each.setAttribute("aria-pressed", String(names[index] === chosen.value)),
        );
        choose(chosen.value);
    }

    const buttons = names.map(name => button(name, () => ((chosen.value = name), show())));
    show();
    return (
        names.length > 1 && html("span.choice", {role: "group", "aria-label": label}, muted(label), buttons)
    );
}

/** A button that gives way to what `draw` makes, and passes the focus on to it.
 * @param {string} text @param {() => HTMLElement[]} draw */
function showMore(text, draw) {
    const isOpen = setting(text, false);
    if (isOpen.value) return draw();
    const more = button(text, () => {
        isOpen.value = true;
        const parts = draw();
        more.replaceWith(...parts);
        fill(parts[0], {tabindex: -1}, []).focus({preventScroll: true});
    });
    more.classList.add("more");
    return [more];
}

/** The page for an address that leads nowhere. @param {string} why */
const notFound = why => [
    card("Not found", null, html("p", {}, why, " ", html("a", {href: "#data"}, "Go to the first page"), ".")),
];

/** @template T @param {T[]} items @param {string} [position] As an address spells it. */
const itemAt = (items, position = "") => (/^\d+$/.test(position) ? items[Number(position)] : undefined);

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

/** Within a drawing, moves to the nearest part that lies in an arrow key's direction. @param {KeyboardEvent} event */
function moveByArrows(event) {
    const from = document.activeElement?.getBoundingClientRect(),
        step = ARROWS[event.key];
    if (!from || !step) return;
    event.preventDefault();
    const x = from.x + from.width / 2 + (step[0] * from.width) / 2,
        y = from.y + from.height / 2 + (step[1] * from.height) / 2;
    const ahead = focusables(/** @type {Element} */ (event.currentTarget)).flatMap(part => {
        const box = part.getBoundingClientRect();
        const dx = Math.max(box.left, Math.min(x, box.right)) - x,
            dy = Math.max(box.top, Math.min(y, box.bottom)) - y;
        const nearEdge =
            {ArrowRight: box.left - x, ArrowLeft: x - box.right, ArrowDown: box.top - y}[event.key] ??
            y - box.bottom;
        return nearEdge > -1 && part !== document.activeElement ? [{part, distance: Math.hypot(dx, dy)}] : [];
    });
    ahead.sort((a, b) => a.distance - b.distance)[0]?.part.focus();
}

/** @param {Box} box */
const boxStyle = box => `left: ${box.x}px; top: ${box.y}px; width: ${box.width}px; height: ${box.height}px`;

/** @param {number} fraction @param {number} [full] The fraction that fills the bar. @param {string} [text] */
const shareBar = (fraction, full = 1, text = percent(fraction)) =>
    html(
        "span.share",
        {},
        html("b", {}, text),
        html("i", {style: `--part: ${Math.min(fraction / (full || 1), 1)}`}),
    );

const FIERCE = 0.62; // from this heat on, text changes colour

/** A tag coloured by heat, which goes from 0 to 1.
 * @param {string} name @param {number} heat @param {Attributes} attributes @param {...(Child | Child[])} children */
const heated = (name, heat, attributes, ...children) =>
    html(
        `${name}.heat${heat > FIERCE ? ".fierce" : heat < 0.02 ? ".faint" : ""}`,
        {...attributes, style: `--heat: ${heat}; ${attributes.style ?? ""}`},
        ...children,
    );

/** @param {[swatch: string, text: string][]} entries */
const legend = entries =>
    html(
        "span.legend",
        {},
        entries.map(([swatch, text]) => html("span", {}, html(`i.${swatch}`), text)),
    );

/** Those with no value are left out. @param {[title: string, value: Child, detail?: Child][]} entries */
const figures = entries =>
    html(
        "dl.figures",
        {},
        entries
            .filter(([, value]) => value)
            .map(([title, value, detail]) =>
                html(
                    "div",
                    {},
                    html("dt", {}, title),
                    html("dd", {}, value),
                    detail && html("dd.detail", {}, detail),
                ),
            ),
    );

/** @param {{title: string, hash: ?string}} item */
const itemLink = ({title, hash}) => (hash ? html("a.mono", {href: hash}, title) : mono(title));

/** @param {?number} index @param {string} [text] By default its name. */
const objectLink = (index, text = objectName(allObjects[index ?? 0])) =>
    itemLink({title: text, hash: objectHash(index)});

/** @param {ObjectReference} row */
const referredName = ({object, object_index: index}) =>
    allObjects[index ?? -1] ? objectName(allObjects[index ?? -1]) : object;

/** @param {ObjectReference} row */
const referenceLink = row => objectLink(row.object_index, referredName(row) ?? "");

/** @param {string[]} texts */
const plainList = texts =>
    html(
        "ul.plain",
        {},
        texts.map(text => html("li", {}, text)),
    );

/** "function > memcpy  file.c:12", with a link to the source. @param {Frame & {inside?: ?string}} frame */
function codeLink(frame) {
    const index = sourceIndex(frame.file),
        place = placeText(frame);
    return html(
        "span.code",
        {},
        html(
            "span.mono",
            {title: [frame.function, frame.inside].filter(Boolean).join(" > ")},
            callText(frame),
        ),
        " ",
        place &&
            html(
                index < 0 || !frame.line ? "span.place" : "a.place",
                {href: index >= 0 && frame.line ? `#source/${index}/${frame.line}` : null, title: frame.file},
                place,
            ),
    );
}

/**
 * A grid of heated cells with headings.
 * @param {string} corner
 * @param {Child[]} rows
 * @param {Child[]} columns
 * @param {(row: number, column: number) => ?{value: number, text: string, title: string, kind?: string}} cellAt
 */
function matrix(corner, rows, columns, cellAt) {
    const cells = rows.map((_, row) => columns.map((_, column) => cellAt(row, column)));
    const most = largest(cells.flat().map(cell => cell?.value ?? 0));
    return html(
        "div.scroll",
        {},
        html(
            "table.matrix",
            {},
            html(
                "tr",
                {},
                html("td.muted", {}, corner),
                columns.map(title => html("th", {scope: "col"}, title)),
            ),
            cells.map((row, index) =>
                html(
                    "tr",
                    {},
                    html("th", {scope: "row"}, rows[index]),
                    row.map(cell =>
                        cell
                            ? heated(
                                  `td.${cell.kind ?? ""}`,
                                  cell.value / (most || 1),
                                  {title: cell.title},
                                  cell.text,
                              )
                            : html("td.empty", {}, "·"),
                    ),
                ),
            ),
        ),
    );
}

const LABELLED_BARS_MAX = 34;

/** Upright bars. On a narrow screen they lie down to keep their figures, unless there are too many for those.
 * @param {{label: string, value: number, text: string, title: string}[]} bars */
function barChart(bars) {
    const most = largest(bars.map(bar => bar.value)) || 1,
        labelled = bars.length <= LABELLED_BARS_MAX,
        step = labelled ? 1 : Math.ceil(bars.length / 8);
    const ordered = [...bars].sort((a, b) => b.value - a.value);
    return [
        html(
            `div.bars.${labelled ? "labelled" : "dense"}`,
            {},
            bars.map((bar, index) =>
                html(
                    "div",
                    {title: bar.title},
                    labelled && html("b", {}, bar.text),
                    heated("i", 0.25 + (0.75 * bar.value) / most, {style: `--part: ${bar.value / most}`}),
                    index % step === 0 && html("span", {}, bar.label),
                ),
            ),
        ),
        note(!labelled && `The highest is ${ordered[0].title}. The lowest is ${ordered.at(-1)?.title}.`),
    ];
}
