// Data as areas: groups and objects, and within each its members, its fields or the functions that wait for it.

/**
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{name: string, share: number}} Part
 */

const SMALLEST_PATCH = 500; // square pixels
const PATCH_HEADING = 44,
    CHARACTER_WIDTH = 7.7; // pixels

/**
 * Lays values out in rows whose boxes are as near to squares as the order allows.
 * @param {number[]} values
 * @param {Box} whole
 */
function squarify(values, whole) {
    let {x, y, width, height} = whole;
    const scale = (width * height) / sum(values),
        areas = values.map(value => value * scale);
    /** @type {Box[]} */
    const boxes = [];
    while (boxes.length < areas.length) {
        const side = Math.min(width, height),
            first = boxes.length;
        /** @param {number} end */
        const worstRatio = end => {
            const row = areas.slice(first, end),
                thickness = sum(row) / side;
            return largest(row.map(area => Math.max(area / thickness ** 2, thickness ** 2 / area)));
        };
        let end = first + 1;
        while (end < areas.length && worstRatio(end + 1) <= worstRatio(end)) end++;
        const row = areas.slice(first, end),
            thickness = sum(row) / side,
            upright = width >= height;
        let along = 0;
        for (const length of row.map(area => area / thickness)) {
            boxes.push(
                upright
                    ? {x, y: y + along, width: thickness, height: length}
                    : {x: x + along, y, width: length, height: thickness},
            );
            along += length;
        }
        if (upright) [x, width] = [x + thickness, width - thickness];
        else [y, height] = [y + thickness, height - thickness];
    }
    return boxes;
}

/** Cuts from the middle, since sites and symbols often differ only at the end.
 * @param {string} name @param {number} pixels */
function fitted(name, pixels) {
    const characters = [...name],
        room = Math.max(Math.floor(pixels / CHARACTER_WIDTH), 3),
        head = Math.floor(room / 3);
    return characters.length <= room
        ? name
        : [...characters.slice(0, head), "…", ...characters.slice(head + 1 - room)].join("");
}

/** @param {DataObject} object @returns {Part[]} */
function waitingParts(object) {
    const fields = object.fields.filter(field => !field.name.startsWith("+") || object.fields.length > 1);
    if (sum(fields.map(field => field.share)) > (object.share - object.kernel_share) / 2)
        return fields.map(field => ({name: fieldText(object, field.name), share: field.share}));
    return [...groupBy(object.code, code => code.function)].map(([name, codes]) => ({
        name: `in ${folded(name)}`,
        share: sum(codes.map(code => code.share)),
    }));
}

/** @param {Item} item @returns {Part[]} */
function partsOf({objects, count}) {
    if (count)
        return objects
            .map(index => allObjects[index])
            .map(member => ({
                name: (member.variable ?? objectName(member)).replace(member.owner ?? "", ""),
                share: member.share,
            }));
    const object = report.objects[objects[0]];
    if (!object) return [];
    const parts = waitingParts(object),
        kernel = Math.min(object.kernel_share, object.share - sum(parts.map(part => part.share)));
    return [...parts, {name: "kernel", share: kernel}].sort((a, b) => b.share - a.share);
}

/** @param {Item} item @param {Box} box */
function drawParts(item, box) {
    const inner = {x: 4, y: PATCH_HEADING, width: box.width - 11, height: box.height - PATCH_HEADING - 7};
    if (inner.width < 70 || inner.height < 30) return [];
    const parts = partsOf(item).filter(
        part => (part.share / item.share) * inner.width * inner.height > SMALLEST_PATCH,
    );
    const rest = item.share - sum(parts.map(part => part.share));
    const boxes = squarify(
        [...parts.map(part => part.share), ...(rest > item.share / 500 ? [rest] : [])],
        inner,
    );
    return parts.map((part, index) =>
        html(
            "span.part",
            {style: boxStyle(boxes[index]), title: `${part.name}: ${percent(part.share)}`},
            boxes[index].width > 54 &&
                boxes[index].height > 22 &&
                html("span.mono", {}, fitted(part.name, (boxes[index].width - 13) * 1.12)),
            boxes[index].width > 54 && boxes[index].height > 40 && html("span", {}, percent(part.share)),
        ),
    );
}

/** @param {Item} item @param {Box} box @param {string} hue */
function drawPatch(item, box, hue) {
    const share = shareText(item),
        wide = box.width > 150,
        labelled = box.width > 54 && box.height > 24;
    const title = [`${item.title}: ${share}`, item.type, item.behaviour].filter(Boolean).join(", ");
    return html(
        `${item.hash ? "a" : "div"}.patch.${item.objects.length ? `hue-${hue}` : "rest.cold"}`,
        {
            href: item.hash,
            "data-key": item.hash,
            style: boxStyle(box),
            title,
            "aria-label": item.hash && title,
        },
        labelled &&
            html(
                "span.title",
                {},
                item.objects.length
                    ? mono(fitted(item.title, box.width - (wide ? 68 : 17)))
                    : html("span", {}, item.title),
                wide && html("b", {}, share),
            ),
        labelled &&
            box.height > PATCH_HEADING &&
            html("span.subtitle", {}, wide ? [item.behaviour, item.type].filter(Boolean).join(" · ") : share),
        drawParts(item, box),
    );
}

/** Those large enough to see, and one for all the others. @param {number} pixels @returns {Item[]} */
function patchesWithin(pixels) {
    const large = groupedItems.filter(
        item => (item.share / report.objects_share) * pixels >= 4 * SMALLEST_PATCH,
    );
    const share = report.objects_share - sum(large.map(item => item.share));
    const rest = {title: "smaller objects", share, hash: null, kind: "", type: null, objects: []};
    return share > report.objects_share / 1000 ? [...large, rest] : large;
}

function treemapCard() {
    const map = html("div.treemap"),
        key = html("div.under");
    /** @type {(item: Item) => string} */
    let hueOf = item => item.kind;

    function draw() {
        const whole = {x: 0, y: 0, width: map.clientWidth, height: map.clientHeight};
        const items = patchesWithin(whole.width * whole.height),
            boxes = squarify(
                items.map(item => item.share),
                whole,
            );
        const hues = new Set(items.filter(item => item.objects.length).map(hueOf));
        map.replaceChildren(...items.map((item, index) => drawPatch(item, boxes[index], hueOf(item))));
        key.replaceChildren(legend([...hues].map(hue => [`hue-${hue}`, hue])));
    }

    const redraw = drawnToWidth(map, draw);
    const colours = choice(
        "Colour by",
        report.objects.some(object => object.pattern) ? ["kind", "pattern"] : ["kind"],
        name => {
            hueOf = item => (name === "kind" ? item.kind : (item.pattern ?? "unknown"));
            redraw();
        },
    );
    map.addEventListener("keydown", moveByArrows);
    const {objects_share: all, objects_kernel_share: kernel} = report;
    return card(
        `${capitalised(report.share_noun)} by data`,
        colours,
        html(
            "p.caption",
            {},
            `Known data has ${percent(all)} ${OF_ALL}${IS_TIME && kernel >= 0.005 ? `: ${splitText(all, kernel)}` : ""}.`,
        ),
        map,
        key,
    );
}
