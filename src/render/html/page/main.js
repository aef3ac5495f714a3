// Views, addresses and keys. The address after "#" says what is shown, so Back, reload and links work.

/**
 * @typedef {object} View
 * @property {string} name
 * @property {string} title
 * @property {() => Child[]} draw
 * @property {number} [count]
 * @property {string | false} [absent] Why this report lacks it.
 * @property {string[]} [includes] Its inner pages, and the values of --by that open it.
 */

/** @type {View[]} */
const allViews = [
    {name: "data", title: "Data", draw: dataPage, includes: ["object", "group"]},
    {name: "stack", title: "Flame graph", draw: stacksPage, absent: !leaves.length && "it has no samples"},
    {
        name: "faults",
        title: "Page faults",
        draw: faultsPage,
        absent: !hasFaults && "no page fault was traced to an object",
    },
    {
        name: "try",
        title: "Tried",
        draw: () => (report.tried ? experimentsPage(report.tried) : []),
        absent: !report.tried && "that takes stallmap try --format html",
    },
    {name: "sharing", title: "Sharing", draw: sharingPage, count: report.counts.sharing},
    {
        name: "code",
        title: "Code",
        draw: codePage,
        absent: !report.code.length && "it has no samples",
        includes: ["source"],
    },
    {
        name: "thread",
        title: "Threads",
        draw: threadsPage,
        absent: !report.threads.length && "it has no samples",
    },
    {
        name: "line",
        title: "Cache lines",
        draw: linesPage,
        absent: !report.lines.length && "that takes --by line, and samples with addresses",
    },
    {
        name: "node",
        title: "Nodes",
        draw: nodesPage,
        absent: report.nodes.length < 2 && "that takes a machine with several nodes",
    },
    {
        name: "hardware",
        title: "Hardware",
        draw: hardwarePage,
        absent: !hasHardware && "that takes a hardware sampler",
        includes: ["level", "latency", "tlb", "fetch"],
    },
    {
        name: "rank",
        title: "Ranks",
        draw: ranksPage,
        absent: report.counts.files < 2 && "it was made from one file",
    },
    {
        name: "mesh",
        title: "Mesh",
        draw: () => (report.mesh ? meshPage(report.mesh) : []),
        absent: !report.mesh && "that takes a file from stallmap mesh --format json",
    },
    {name: "run", title: "Run", draw: runPage},
];
const views = allViews.filter(view => !view.absent);

/** @type {Map<string, (...parts: string[]) => Child[]>} */
const innerPages = new Map([
    ["object", objectPage],
    ["group", groupPage],
    ["stack", stacksPage],
    ["source", sourcePage],
]);

const searchBox = /** @type {HTMLInputElement} */ (find("#search"));

/** @param {string} name */
const viewNamed = name => allViews.find(view => view.name === name || view.includes?.includes(name));

/** A link may have been cut in the middle of an escape. @param {string} text */
function unescaped(text) {
    try {
        return decodeURIComponent(text);
    } catch {
        return text;
    }
}

/** What the address asks for. `query` is null unless that is a search. */
function address() {
    const [name, ...parts] = location.hash.slice(1).split("/").map(unescaped);
    const view = name ? viewNamed(name) : (viewNamed(report.view) ?? views[0]);
    return {name, parts, view, query: name === "search" ? parts.join("/") : null};
}

function pageAtAddress() {
    const {name, parts, view, query} = address();
    if (query !== null) return searchPage(query.trim());
    if (!view) return notFound(`This report has no page “${name}”.`);
    const why = `This report has no view “${view.title}”: ${view.absent}.`;
    if (view.absent) return name ? notFound(why) : [messageList([why], "warning"), ...dataPage()];
    return innerPages.get(name)?.(...parts) ?? view.draw();
}

function draw() {
    const {view} = address();
    showPage(pageAtAddress);
    views.forEach((each, index) =>
        find("#tabs").children[index].setAttribute("aria-current", each === view ? "page" : "false"),
    );
}

/** After a link, Back, Forward or loading. */
function arrive() {
    const scroll = history.state?.scroll;
    searchBox.value = address().query ?? "";
    draw();
    scrollTo(0, scroll ?? 0);
    if (scroll === undefined) find(".target")?.scrollIntoView({block: "center"});
    if (linkFollowed() || !find("#tabs").contains(document.activeElement))
        (linkFollowed() ?? find("main")).focus({preventScroll: true});
}

/** @param {string} hash */
function go(hash) {
    noteScroll();
    history[location.hash === hash ? "replaceState" : "pushState"](null, "", hash);
    arrive();
}

const pageBeforeSearch = () => history.state?.before || `#${(viewNamed(report.view) ?? views[0]).name}`;

/** A search is one history entry, however many keys it took. */
function searchAsTyped() {
    if (address().query === null) noteScroll();
    const isSearching = address().query !== null,
        before = isSearching ? pageBeforeSearch() : location.hash;
    if (searchBox.value.trim())
        history[isSearching ? "replaceState" : "pushState"](
            {before},
            "",
            `#search/${encodeURIComponent(searchBox.value)}`,
        );
    else if (isSearching) history.replaceState({}, "", before);
    draw();
    scrollTo(0, 0);
}

function leave() {
    const {view, query} = address();
    if (query !== null) go(pageBeforeSearch());
    else if (document.activeElement === searchBox) find("main").focus({preventScroll: true});
    else go(`#${view && !view.absent ? view.name : "data"}`);
}

/** @param {string} key @returns {(() => void) | undefined} */
function actionOf(key) {
    if (key === "Escape") return leave;
    if (document.activeElement === searchBox)
        return key === "Enter" || key === "ArrowDown" ? () => find("main a")?.focus() : undefined;
    const view = views[Number(key) - 1];
    return view
        ? () => go(`#${view.name}`)
        : {
              "/": () => searchBox.focus(),
              t: switchTheme,
              "[": () => find("[rel=prev]")?.click(),
              "]": () => find("[rel=next]")?.click(),
          }[key];
}

/** @param {KeyboardEvent | MouseEvent} event */
const hasShortcutModifier = event =>
    (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");

document.title = `${fileName((report.command ?? "report").split(" ")[0])} – stallmap`;
find("#command").textContent = report.command;
fill(
    find("#tabs"),
    {},
    views.map(view =>
        html("a", {href: `#${view.name}`}, view.title, !!view.count && html("b", {}, countText(view.count))),
    ),
);
searchBox.addEventListener("input", searchAsTyped);
addEventListener("popstate", arrive);
addEventListener("click", event => {
    const link = event.target instanceof Element && event.target.closest("a");
    if (!link || event.defaultPrevented || event.shiftKey || hasShortcutModifier(event)) return;
    event.preventDefault();
    noteLinkFollowed(link);
    go(link.hash);
});
addEventListener("keydown", event => {
    const action = hasShortcutModifier(event) ? undefined : actionOf(event.key);
    if (!action) return;
    event.preventDefault();
    action();
});
arrive();
