// The report as the views use it. Every share here is of all CPU time, the kernel's included.

/** @param {string} selector */
const find = selector => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {Profile} */
const report = JSON.parse(find("#report").textContent ?? "");

// These come as shares of the samples in user mode.
for (const row of [...report.code, ...report.threads, ...report.lines, ...report.unknown_loads])
    row.share *= report.sampled_share;

/** @type {AnyObject[]} */
const allObjects = [
    ...report.objects,
    ...report.brief_objects.map(([label, kind, type, share]) => ({label, name: label, kind, type, share})),
];

/** Indices into allObjects, which is in the order of samples. */
const objectsByTime = [...allObjects.keys()].sort((a, b) => allObjects[b].share - allObjects[a].share);

const groups = report.groups.map((group, index) => ({...group, index}));
const groupOfObject = new Map(groups.flatMap(group => group.objects.map(index => [index, group])));

/** "a < b < c < d" gives "a < … < d". The last call is the one that tells a site from the others. @param {string} name */
const shortSite = name => name.replace(/ < .* < .* < /, " < … < ");

/** Threads' stacks can have one name. @param {AnyObject} object */
const objectName = ({label, tid}) =>
    tid && report.counts.threads > 1 && report.counts.files === 1
        ? `${label} (thread ${tid})`
        : shortSite(label);

/** Null if it has no page. @param {?number} index */
const objectHash = index => (report.objects[index ?? -1] ? `#object/${index}` : null);

/** @param {number} index @returns {Item} */
const objectItem = index => ({
    ...allObjects[index],
    title: objectName(allObjects[index]),
    hash: objectHash(index),
    objects: [index],
});

/** The hottest member stands for the others where they are alike. @param {Group & {index: number}} group @returns {Item} */
function groupItem({index, name, objects, ...own}) {
    const {kind, type, pattern} = allObjects[objects[0]];
    const isOneType = objects.every(member => allObjects[member].type === type);
    return {
        kind,
        type: isOneType ? type : null,
        pattern,
        ...own,
        title: name,
        hash: `#group/${index}`,
        objects,
    };
}

/** Groups, and the objects that are in none. */
const groupedItems = [
    ...groups.map(groupItem),
    ...objectsByTime.filter(index => !groupOfObject.has(index)).map(objectItem),
].sort((a, b) => b.share - a.share);
