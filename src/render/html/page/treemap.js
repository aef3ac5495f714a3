// All samples as areas: objects, and within each its fields or the functions that wait for it.

/**
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 * @typedef {{name: string, share: number, index?: number, isData?: boolean}} Patch `index` is an object's.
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

/** @param {Box} box */
const boxStyle = box => `left: ${box.x}px; top: ${box.y}px; width: ${box.width}px; height: ${box.height}px`;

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

/** @param {DataObject} object @returns {Patch[]} */
function partsOf(object) {
    const fields = object.fields.filter(field => !field.name.startsWith("+") || object.fields.length > 1);
    if (sum(fields.map(field => field.share)) > object.share / 2)
        return fields.map(field => ({name: fieldText(object, field.name), share: field.share}));
    return [...groupBy(object.code, code => code.function)]
        .map(([name, codes]) => ({name: `in ${folded(name)}`, share: sum(codes.map(code => code.share))}))
        .sort((a, b) => b.share - a.share);
}

/** @param {DataObject} object @param {Box} box */
function drawParts(object, box) {
    const inner = {x: 4, y: PATCH_HEADING, width: box.width - 11, height: box.height - PATCH_HEADING - 7};
    if (inner.width < 70 || inner.height < 30) return [];
    const parts = partsOf(object).filter(
        part => (part.share / object.share) * inner.width * inner.height > SMALLEST_PATCH,
    );
    const rest = object.share - sum(parts.map(part => part.share));
    const boxes = squarify(
        [...parts.map(part => part.share), ...(rest > object.share / 500 ? [rest] : [])],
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

/** @param {Patch} patch @param {Box} box @param {(object: AnyObject) => string} hueOf */
function drawPatch(patch, box, hueOf) {
    const object = patch.index === undefined ? undefined : allObjects[patch.index];
    const detailed = patch.index === undefined ? undefined : report.objects[patch.index];
    const share = object ? objectShare(object) : percent(patch.share),
        upright = !object && box.width < 90 && box.height > 190;
    const wide = box.width > 150 || upright,
        labelled = upright ? box.width > 22 : box.width > 54 && box.height > 24;
    const title = [`${patch.name}: ${share}`, object?.kind, object?.type, object?.behaviour]
        .filter(Boolean)
        .join(", ");
    return html(
        `${detailed ? "a" : "div"}.patch.${object ? `hue-${hueOf(object)}` : `rest.${patch.isData ? "cold" : "hole"}.${upright ? "upright" : ""}`}`,
        {
            href: detailed && `#object/${patch.index}`,
            "data-key": patch.index,
            style: boxStyle(box),
            title,
            "aria-label": detailed && title,
        },
        labelled &&
            html(
                "span.title",
                {},
                object
                    ? mono(fitted(patch.name, box.width - (wide ? 68 : 17)))
                    : html("span", {}, patch.name),
                wide && html("b", {}, share),
            ),
        labelled &&
            box.height > PATCH_HEADING &&
            html(
                "span.subtitle",
                {},
                wide ? [object?.behaviour, object?.type].filter(Boolean).join(" · ") : share,
            ),
        detailed && drawParts(detailed, box),
    );
}

/** What is in no object, so that the areas add up to all samples. @returns {Patch[]} */
function remainders() {
    const {total, with_address, no_access} = report.samples,
        bare = report.counts.without_address;
    return [
        {name: "not at a memory access", share: shareOf(no_access)},
        {name: "address unknown", share: shareOf(total - with_address - no_access - bare)},
        {name: "sampled without an address", share: shareOf(bare)},
    ].filter(patch => patch.share > 0);
}

/** Objects large enough to see take the left or the top, and all else a strip of its own. @param {Box} whole */
function arrange(whole) {
    const {width, height} = whole,
        large = allObjects.filter(object => object.share * width * height >= SMALLEST_PATCH);
    const smaller = report.counts.objects - large.length,
        samples = sum(large.map(object => object.samples)),
        part = shareOf(samples);
    const others = {
        name: counted(smaller, "smaller object"),
        share: shareOf(report.samples.with_address - samples),
        isData: true,
    };
    /** @type {Patch[][]} */
    const groups = [
        large.map((object, index) => ({name: objectName(object), share: object.share, index})),
        [...(smaller ? [others] : []), ...remainders()].sort((a, b) => b.share - a.share),
    ];
    const halves =
        width > height
            ? [
                  {...whole, width: width * part},
                  {...whole, x: width * part, width: width * (1 - part)},
              ]
            : [
                  {...whole, height: height * part},
                  {...whole, y: height * part, height: height * (1 - part)},
              ];
    return {
        patches: groups.flat(),
        boxes: groups.flatMap((group, index) =>
            squarify(
                group.map(patch => patch.share),
                halves[index],
            ),
        ),
    };
}

/** Moves to the nearest patch that lies in an arrow key's direction. @param {KeyboardEvent} event */
function moveBetweenPatches(event) {
    const from = document.activeElement?.getBoundingClientRect(),
        step = ARROWS[event.key];
    if (!from || !step) return;
    event.preventDefault();
    const x = from.x + from.width / 2 + (step[0] * from.width) / 2,
        y = from.y + from.height / 2 + (step[1] * from.height) / 2;
    const ahead = [...find(".treemap").querySelectorAll("a")].flatMap(patch => {
        const box = patch.getBoundingClientRect();
        const dx = Math.max(box.left, Math.min(x, box.right)) - x,
            dy = Math.max(box.top, Math.min(y, box.bottom)) - y;
        const nearEdge = step[0]
            ? step[0] > 0
                ? box.left - x
                : x - box.right
            : step[1] > 0
              ? box.top - y
              : y - box.bottom;
        return nearEdge > -1 && patch !== document.activeElement
            ? [{patch, distance: Math.hypot(dx, dy)}]
            : [];
    });
    ahead.sort((a, b) => a.distance - b.distance)[0]?.patch.focus();
}

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

function treemapCard() {
    const map = html("div.treemap"),
        key = html("div.under");
    /** @type {(object: AnyObject) => string} */
    let hueOf = object => object.kind;

    function draw() {
        const whole = {x: 0, y: 0, width: map.clientWidth, height: map.clientHeight};
        const {patches, boxes} = arrange(whole);
        const hues = new Set(
            patches.flatMap(patch => (patch.index === undefined ? [] : [hueOf(allObjects[patch.index])])),
        );
        map.replaceChildren(...patches.map((patch, index) => drawPatch(patch, boxes[index], hueOf)));
        key.replaceChildren(legend([...hues].map(hue => [`hue-${hue}`, hue])));
    }

    const redraw = drawnToWidth(map, draw);
    const colours = choice(
        "Colour by",
        report.objects.some(object => object.pattern) ? ["kind", "pattern"] : ["kind"],
        name => {
            hueOf = object => (name === "kind" ? object.kind : (object.pattern ?? "unknown"));
            redraw();
        },
    );
    map.addEventListener("keydown", moveBetweenPatches);
    return card(
        report.share_title === "time" ? "Where the time goes" : "Where the samples fall",
        colours,
        map,
        key,
    );
}
