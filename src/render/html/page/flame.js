// Flame graphs: from callers down to the data that they wait for, and from data up to its callers.

/**
 * @typedef {object} Step One level of a path.
 * @property {string} key Steps with the same key and parent merge.
 * @property {string} name
 * @property {string} style Its classes.
 * @property {?string} link
 *
 * @typedef {Step & {share: number, children: Map<string, Flame>}} Flame
 * @typedef {{call: number, object: ?number, part: string, share: number}} Leaf -1 is an object that is not listed.
 */

const FLAME_ROW = 22,
    NARROWEST_FLAME = 3; // pixels

/** @type {Leaf[]} */
const leaves = report.stacks.leaves.map(([call, object, part, share]) => ({call, object, part, share}));

/** @type {Step[]} */
const functionSteps = report.stacks.functions.map((name, index) => ({
    key: `function ${index}`,
    name,
    style: "call",
    link: `#search/${encodeURIComponent(name)}`,
}));

/** Innermost first. A function that calls itself is one step. @param {Leaf} leaf */
function callSteps(leaf) {
    const steps = [];
    for (let call = report.stacks.calls[leaf.call]; call; call = report.stacks.calls[call[0]])
        if (steps.at(-1) !== functionSteps[call[1]]) steps.push(functionSteps[call[1]]);
    return steps;
}

/** What the time went on, unless that is waiting for a known object. @param {Leaf} leaf @returns {Step[]} */
function partSteps({part, object}) {
    const name = object === null && part === "data" ? "unknown data" : TIME_PARTS[part].name;
    return part === "data" && object !== null
        ? []
        : [{key: part, name, style: `activity.hue-${part}`, link: null}];
}

/** Its group, if it has one, and then the object. @param {Leaf} leaf @returns {Step[]} */
function dataSteps({object: index}) {
    if (index === null) return [];
    if (index < 0)
        return [{key: "unlisted", name: "smaller objects", style: "object.hue-unknown", link: null}];
    const object = allObjects[index],
        group = groupOfObject.get(index),
        style = `object.hue-${object.kind}`;
    const own = {key: `object ${index}`, name: objectName(object), style, link: objectHash(index)};
    return group
        ? [{key: `group ${group.index}`, name: group.name, style, link: `#group/${group.index}`}, own]
        : [own];
}

/** @param {Leaf} leaf */
const stepsDown = leaf => [...callSteps(leaf).reverse(), ...partSteps(leaf), ...dataSteps(leaf)];

/** @param {Leaf} leaf */
const stepsUp = leaf => [...dataSteps(leaf), ...partSteps(leaf), ...callSteps(leaf)];

/** @param {string} name @param {Leaf[]} chosen @param {(leaf: Leaf) => Step[]} stepsOf */
function flameTree(name, chosen, stepsOf) {
    /** @type {Flame} */
    const root = {key: "", name, style: "call", link: null, share: 0, children: new Map()};
    for (const leaf of chosen) {
        let flame = root;
        root.share += leaf.share;
        for (const step of stepsOf(leaf)) {
            const child = flame.children.get(step.key) ?? {...step, share: 0, children: new Map()};
            flame.children.set(step.key, child);
            child.share += leaf.share;
            flame = child;
        }
    }
    return root;
}

/** The root, and below it the flames with these keys. @param {Flame} root @param {string[]} keys */
function flamesAlong(root, keys) {
    const path = [root];
    for (const key of keys) {
        const child = path[path.length - 1].children.get(key);
        if (!child) break;
        path.push(child);
    }
    return path;
}

/** @param {Flame} flame */
const flameText = flame => `${flame.name}: ${percent(flame.share)} ${OF_ALL}`;

/** The root is on top, and each flame is as wide as its share. Pressing one gives it the whole width.
 * @param {Flame} root */
function flameGraph(root) {
    const graph = html("div.flames", {role: "group", "aria-label": "Flame graph"}),
        readout = html("p.note.readout"),
        zoom = setting(`zoom of ${root.name}`, /** @type {string[]} */ ([]));

    /** @param {Flame} flame @param {boolean} isLinked */
    const describe = (flame, isLinked) =>
        readout.replaceChildren(
            flameText(flame),
            ...(isLinked && flame.link
                ? [
                      " · ",
                      html(
                          "a",
                          {href: flame.link},
                          flame.style === "call" ? "Find its code and data" : "Open its page",
                      ),
                  ]
                : []),
        );

    function draw() {
        const path = flamesAlong(root, zoom.value),
            chosen = path[path.length - 1],
            scale = graph.clientWidth / chosen.share;
        let rows = 0;

        /** @param {Flame} flame @param {string[]} keys @param {number} x */
        function place(flame, keys, x) {
            const isAbove = keys.length < path.length - 1,
                width = Math.min(flame.share, chosen.share) * scale;
            const element = html(
                `button.flame.${flame.style}.${isAbove ? "above" : ""}`,
                {
                    type: "button",
                    tabindex: flame === chosen ? 0 : -1,
                    title: flameText(flame),
                    "data-key": keys.join(),
                    style: boxStyle({x, y: keys.length * FLAME_ROW, width, height: FLAME_ROW}),
                },
                width > 30 && html("span", {}, folded(flame.name)),
                width > 110 && html("b", {}, percent(flame.share)),
            );
            element.addEventListener("click", () => {
                zoom.value = keys;
                redraw();
            });
            element.addEventListener("focus", () => describe(flame, flame === chosen));
            graph.append(element);
            rows = Math.max(rows, keys.length + 1);
            const children = isAbove
                ? [path[keys.length + 1]]
                : [...flame.children.values()].sort((a, b) => b.share - a.share);
            for (const child of children.filter(each => each.share * scale >= NARROWEST_FLAME)) {
                place(child, [...keys, child.key], x);
                x += child.share * scale;
            }
        }

        graph.replaceChildren();
        place(root, [], 0);
        graph.style.height = `${rows * FLAME_ROW}px`;
        if (chosen === root) readout.replaceChildren("Press a bar to widen it, and one above it to go back.");
        else describe(chosen, true);
    }

    const redraw = drawnToWidth(graph, draw);
    graph.addEventListener("keydown", moveByArrows);
    return [readout, graph];
}

/** @param {number[]} objects @param {string} name What they are called together. */
function callersCard(objects, name) {
    const wanted = new Set(objects),
        own = leaves.filter(leaf => wanted.has(leaf.object ?? -1));
    return (
        own.length > 0 &&
        card(
            "Who reaches it",
            muted("each row calls the one above"),
            flameGraph(flameTree(name, own, leaf => [...partSteps(leaf), ...callSteps(leaf)])),
        )
    );
}

/** @param {string} direction */
function stacksPage(direction = "") {
    if (direction && direction !== "up") return notFound(`This report has no flame graph “${direction}”.`);
    const withData = leaves.filter(leaf => leaf.object !== null);
    /** @param {string} hash @param {string} text */
    const way = (hash, text) =>
        html("a", {href: hash, "aria-current": (hash === "#stack/up") === Boolean(direction)}, text);
    const kinds = new Set(withData.flatMap(leaf => allObjects[leaf.object ?? -1]?.kind ?? []));
    return [
        card(
            direction ? "Who reaches each object" : "Calls, and the data that they wait for",
            withData.length > 0 &&
                html("span.choice", {}, way("#stack", "calls to data"), way("#stack/up", "data to callers")),
            html(
                "div.under",
                {},
                legend([
                    ["call", "function"],
                    ...[...kinds].map(
                        kind => /** @type {[string, string]} */ ([`hue-${kind}`, `${kind} data`]),
                    ),
                ]),
            ),
            flameGraph(
                direction && withData.length
                    ? flameTree("all data", withData, stepsUp)
                    : flameTree("all", leaves, stepsDown),
            ),
            note(
                !report.stacks.recorded &&
                    "This recording has no call stacks, so only inlined callers are shown.",
            ),
            note(
                report.stacks.left_out > 0 &&
                    `The rarest stacks, with ${percent(report.stacks.left_out)} together, were left out. --top 0 includes everything.`,
            ),
        ),
    ];
}
