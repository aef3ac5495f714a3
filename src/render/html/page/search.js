// One search through data, fields, code and threads.

/** So that `order.price`, `order->price` and `order::price` are alike. @param {string} text */
const searchable = text => text.toLowerCase().replace(/->|::/g, ".");

/** Gives a test that each word of the query is in one of a row's names. "thread 812" is one word.
 * @param {string} query */
function matcherFor(query) {
    const words = (searchable(query).match(/\b(?:thread|process) +\d+\b|\S+/g) ?? []).map(word =>
        word.includes(" ") ? `\n${word.replace(/ +/, " ")}\n` : word,
    );
    /** @param {(string | number | false | null | undefined)[]} names */
    return names => {
        const text = searchable(`\n${names.filter(Boolean).join("\n")}\n`);
        return words.every(word => text.includes(word));
    };
}

/** In full and as shown. @param {Frame & {inside?: ?string}} frame */
const frameNames = frame => [frame.function, frame.inside, callText(frame), frame.file, placeText(frame)];

/** Sampled or cold. @param {DataObject} object @returns {Segment[]} */
const fieldsOf = ({layout, fields}) =>
    layout
        ? layout.segments.filter(segment => segment.name)
        : fields.map(field => ({...field, type: null, size: field.size ?? 0}));

/** Each way to write the field after its owner. @param {DataObject} object @param {Segment} field */
const fieldNames = (object, field) =>
    [object.layout?.name, objectName(object)].flatMap(owner =>
        (field.names ?? [field.name]).map(name => `${owner ?? ""}.${name}`),
    );

/** @param {number} index Into allObjects. */
function objectNames(index) {
    const object = allObjects[index],
        detailed = report.objects[index];
    const outline = [
        objectName(object),
        folded(objectName(object)),
        object.name,
        object.kind,
        object.type,
        groupOfObject.get(index)?.name,
    ];
    if (!detailed) return outline;
    const {module, tid, behaviour, variable_type, keywords, site, code} = detailed;
    return [
        ...outline,
        module,
        behaviour,
        variable_type,
        ...keywords,
        patternText(detailed),
        tid && `thread ${tid}`,
        site[0] && sourceLine(site[0]),
        ...[...site, ...code].flatMap(frameNames),
        ...fieldsOf(detailed).flatMap(field => [...fieldNames(detailed, field), field.type]),
    ];
}

/** @param {(Segment & {index: number})[]} fields */
const fieldTable = fields =>
    table(fields, [
        fieldShareColumn(fields),
        {title: "Field", style: "name", value: field => field.name, cell: field => mono(field.name ?? "")},
        {
            title: "In",
            style: "name",
            value: field => objectName(allObjects[field.index]),
            cell: field => objectLink(field.index),
        },
        typeColumn,
        {...numberColumn("Offset", field => field.offset), minor: true},
    ]);

/** @param {string} query */
function searchPage(query) {
    const matches = matcherFor(query);
    const objects = objectsByTime.filter(index => matches(objectNames(index)));
    const fields = objects
        .flatMap(index => {
            const object = report.objects[index];
            // A query that the owner's name alone answers is not about fields.
            if (!object || matches([object.layout?.name, objectName(object)])) return [];
            return fieldsOf(object)
                .filter(field => matches([...fieldNames(object, field), field.type]))
                .map(field => ({...field, index}));
        })
        .sort((a, b) => b.share - a.share);
    const code = report.code.filter(row => matches([...frameNames(row), row.module, referredName(row)]));
    const threads = report.threads.filter(({name, tid, pid}) =>
        matches([name, `thread ${tid}`, `process ${pid}`]),
    );
    const accesses = report.sharing.flatMap(line =>
        line.accesses.filter(access =>
            matches([
                line.address,
                access.label,
                access.thread,
                `thread ${access.tid}`,
                ...frameNames(access),
            ]),
        ),
    );
    /** @template Row @param {string} title @param {Row[]} rows @param {(rows: Row[]) => Child} draw @param {string} [more] */
    const found = (title, rows, draw, more = "") =>
        rows.length > 0 && card(title, muted(`${countText(rows.length)} found${more}`), draw(rows));
    const share = sum(objects.map(index => allObjects[index].share));
    const cards = [
        found("Data", objects.map(objectItem), itemTable, `, with ${percent(share)} ${OF_ALL}`),
        found("Fields", fields, fieldTable),
        found("On contended lines", accesses, accessTable),
        found("Code", code, codeTable),
        found("Threads", threads, threadTable),
    ];
    return cards.some(Boolean)
        ? cards
        : [
              card(
                  "Nothing found",
                  null,
                  note(`No data, field, code or thread in this report matches “${query}”.`),
              ),
          ];
}
