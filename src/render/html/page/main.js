// Views, addresses and keys. The address after "#" says what is shown, so Back and bookmarks work.

/**
 * @typedef {object} View
 * @property {string} name
 * @property {string} title
 * @property {() => Child[]} draw
 * @property {number} [count]
 * @property {boolean} [absent]
 * @property {string[]} [includes] Its inner pages, and the values of --by that open it.
 */

/** @type {View[]} */
const views = [
    {name: "data", title: "Data", draw: dataPage, includes: ["object"]},
    {name: "sharing", title: "Sharing", draw: sharingPage, count: report.counts.sharing},
    {name: "code", title: "Code", draw: codePage, absent: !report.code.length, includes: ["source"]},
    {name: "thread", title: "Threads", draw: threadsPage, absent: !report.threads.length},
    {name: "line", title: "Cache lines", draw: linesPage, absent: !report.lines.length},
    {name: "node", title: "Nodes", draw: nodesPage, absent: report.nodes.length < 2},
    {
        name: "hardware",
        title: "Hardware",
        draw: hardwarePage,
        absent: !hasHardware,
        includes: ["level", "latency", "tlb", "fetch"],
    },
    {name: "rank", title: "Ranks", draw: ranksPage, absent: report.counts.files < 2},
    {
        name: "mesh",
        title: "Mesh",
        draw: () => (report.mesh ? meshPage(report.mesh) : []),
        absent: !report.mesh,
    },
    {name: "run", title: "Run", draw: runPage},
].filter(view => !view.absent);

const searchBox = /** @type {HTMLInputElement} */ (find("#search"));

function currentView() {
    const name = location.hash.slice(1).split("/")[0] || report.view;
    return views.find(view => view.name === name || view.includes?.includes(name)) ?? views[0];
}

function draw() {
    const [name, first, second] = location.hash.slice(1).split("/"),
        view = currentView(),
        query = searchBox.value.trim();
    const inner = name === "object" ? objectPage : name === "source" ? sourcePage : null;
    find("main").replaceChildren();
    fill(find("main"), {}, query ? searchPage(query) : (inner?.(first, second) ?? view.draw()));
    views.forEach((each, index) =>
        find("#tabs").children[index].setAttribute(
            "aria-current",
            each === view && !query ? "page" : "false",
        ),
    );
    scrollTo(0, 0);
    document.querySelector(".target")?.scrollIntoView({block: "center"});
}

function arrive() {
    searchBox.value = "";
    draw();
    if (!find("#tabs").contains(document.activeElement)) find("main").focus({preventScroll: true});
}

/** @param {string} hash */
function go(hash) {
    if (location.hash === hash) arrive();
    else location.hash = hash;
}

function switchTheme() {
    const {style} = document.documentElement;
    const isDark = style.colorScheme
        ? style.colorScheme === "dark"
        : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
}

/** @param {string} key @returns {(() => void) | undefined} */
function actionOf(key) {
    if (key === "Escape")
        return () =>
            searchBox.value || document.activeElement === searchBox ? arrive() : go(`#${currentView().name}`);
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

document.title = `${fileName((report.command ?? "report").split(" ")[0])} – stallmap`;
find("#command").textContent = report.command;
fill(
    find("#tabs"),
    {},
    views.map(view =>
        html("a", {href: `#${view.name}`}, view.title, !!view.count && html("b", {}, countText(view.count))),
    ),
);
find("#theme").addEventListener("click", switchTheme);
searchBox.addEventListener("input", draw);
addEventListener("hashchange", arrive);
addEventListener("click", ({target}) => {
    if (target instanceof Element && target.closest("a")?.hash === location.hash) arrive();
});
addEventListener("keydown", event => {
    const hasShortcutModifier =
        (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    const action = hasShortcutModifier ? undefined : actionOf(event.key);
    if (!action) return;
    event.preventDefault();
    action();
});
draw();
