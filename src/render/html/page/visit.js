// What the reader did on a page. It is kept in the page's history entry, so that Back and reload bring it back.

/** @type {Map<string, number>} How many parts of each name the page has so far. */
const partsDrawn = new Map();

/** @type {(() => void)[]} */
let awaitingLayout = [];

/** @param {string} key @param {unknown} value */
const keepInHistory = (key, value) => history.replaceState({...history.state, [key]: value}, "");

/**
 * A setting of one part of the page. Parts of one name are told apart by the order in which they are drawn.
 * @template T
 * @param {string} name
 * @param {T} initial
 * @returns {{value: T}}
 */
function setting(name, initial) {
    partsDrawn.set(name, (partsDrawn.get(name) ?? 0) + 1);
    const key = `${name} ${partsDrawn.get(name)}`;
    let value = history.state?.[key] ?? initial;
    return {
        get value() {
            return value;
        },
        set value(changed) {
            keepInHistory(key, (value = changed));
        },
    };
}

/** @param {Element} parent */
const focusables = parent => [
    .../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll("a[href], button, [tabindex='0']")),
];

/**
 * For a drawing that depends on its width: calls `draw` once the element is on the page, and when the width changes.
 * Returns a function that draws it again. The focus stays on the part with the same `data-key`.
 * @param {HTMLElement} element
 * @param {() => void} draw
 */
function drawnToWidth(element, draw) {
    let width = 0;

    function redraw() {
        if (!element.clientWidth) return;
        const focused = focusables(element).find(each => each === document.activeElement);
        width = element.clientWidth;
        draw();
        const parts = focusables(element);
        if (focused)
            (parts.find(each => each.dataset.key === focused.dataset.key) ?? parts.at(-1))?.focus({
                preventScroll: true,
            });
    }

    awaitingLayout.push(redraw);
    // A frame later, since a drawing may change its own height, which an observer must not.
    new ResizeObserver(() => requestAnimationFrame(() => element.clientWidth !== width && redraw())).observe(
        element,
    );
    return redraw;
}

/** @param {() => Child[]} draw */
function showPage(draw) {
    partsDrawn.clear();
    awaitingLayout = [];
    const parts = draw();
    find("main").replaceChildren();
    fill(find("main"), {}, parts);
    awaitingLayout.forEach(redraw => redraw());
}

/** @param {Element} link */
const noteLinkFollowed = link =>
    keepInHistory("followed", focusables(find("main")).indexOf(/** @type {HTMLElement} */ (link)));

/** The link by which the reader left this page before. */
const linkFollowed = () => focusables(find("main"))[history.state?.followed ?? -1];

const noteScroll = () => history.state?.scroll !== scrollY && keepInHistory("scroll", scrollY);

// Firefox would restore it before the page has its height. Browsers ration changes to the history, hence the pause.
history.scrollRestoration = "manual";
let scrollTimer = 0;
addEventListener("scroll", () => {
    clearTimeout(scrollTimer);
    scrollTimer = setTimeout(noteScroll, 100);
});
addEventListener("beforeunload", noteScroll);
