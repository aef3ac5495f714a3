// A sortable table that grows on request.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string | null | undefined} value What it sorts by; nothing if not measured.
 * @property {(row: Row) => Child | Child[]} [cell] By default the value.
 * @property {"number" | "name" | "words" | "bar"} [style]
 * @property {boolean} [minor] On a narrow screen it moves to a line below the others.
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => ?number | undefined} value
 * @param {(value: number) => string} [spell]
 * @returns {Column<Row>}
 */
const numberColumn = (title, value, spell = countText) => ({
    title,
    value,
    cell: row => spell(value(row) ?? 0),
    style: "number",
});

/**
 * @template {{share: number, approximate?: boolean}} Row
 * @param {Row[]} rows
 * @returns {Column<Row>}
 */
function shareColumn(rows, title = SHARE_TITLE) {
    const full = largest(rows.map(row => row.share));
    return {
        title,
        style: "bar",
        value: row => row.share,
        cell: row => shareBar(row.share, full, shareText(row)),
    };
}

/**
 * @template {Frame} Row
 * @param {string} title
 * @returns {Column<Row>}
 */
const codeColumn = title => ({title, style: "name", value: row => row.function, cell: codeLink});

/**
 * @template {ObjectReference} Row
 * @param {string} title
 * @returns {Column<Row>}
 */
const objectColumn = title => ({
    title,
    style: "name",
    value: referredName,
    cell: referenceLink,
});

/** @param {unknown} value */
const isBlank = value => value === null || value === undefined || value === "";

const collator = new Intl.Collator("en", {numeric: true});

/**
 * Columns with no value in any row are left out. Blank cells sort last either way.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} allColumns
 * @param {number} [firstRows]
 */
function table(rows, allColumns, firstRows = 25) {
    const columns = allColumns.filter(column => rows.some(row => !isBlank(column.value(row))));
    const body = html("tbody"),
        more = button("", grow);
    const name = allColumns.map(column => column.title).join(),
        shown = setting(`rows of ${name}`, rows.length <= firstRows + 5 ? rows.length : firstRows),
        sorting = setting(`order of ${name}`, {index: -1, descending: false});

    /** @param {string} tag @param {Column<Row>} column */
    const styled = (tag, column) => `${tag}.${column.style ?? ""}.${column.minor ? "minor" : ""}`;

    /** @param {Row} row @param {Column<Row>} column */
    const contents = (row, column) =>
        isBlank(column.value(row))
            ? html("span.blank", {title: "Not measured"}, "–")
            : column.cell
              ? column.cell(row)
              : String(column.value(row));

    function sorted() {
        const {index, descending} = sorting.value,
            value = columns[index]?.value;
        if (!value) return rows;
        return [...rows].sort((first, second) => {
            const a = value(first),
                b = value(second);
            if (isBlank(a) || isBlank(b)) return Number(isBlank(a)) - Number(isBlank(b));
            return (
                (descending ? -1 : 1) *
                (typeof a === "number" ? a - Number(b) : collator.compare(String(a), String(b)))
            );
        });
    }

    function draw() {
        headings.forEach(heading => heading.removeAttribute("aria-sort"));
        headings[sorting.value.index]?.setAttribute(
            "aria-sort",
            sorting.value.descending ? "descending" : "ascending",
        );
        body.replaceChildren();
        fill(
            body,
            {},
            sorted()
                .slice(0, shown.value)
                .map(row =>
                    html(
                        "tr",
                        {},
                        columns.map(column =>
                            html(
                                styled("td", column),
                                {"data-title": column.minor && column.title},
                                contents(row, column),
                            ),
                        ),
                    ),
                ),
        );
        more.hidden = shown.value >= rows.length;
        more.textContent = `Show more (${countText(rows.length - shown.value)} left)`;
    }

    function grow() {
        const firstNew = shown.value;
        shown.value *= 4;
        draw();
        const row = /** @type {HTMLElement} */ (body.children[firstNew]);
        (row.querySelector("a") ?? fill(row, {tabindex: -1}, [])).focus({preventScroll: true});
    }

    /** @param {number} index */
    function sortBy(index) {
        const descending =
            sorting.value.index === index
                ? !sorting.value.descending
                : rows.some(row => typeof columns[index].value(row) === "number");
        sorting.value = {index, descending};
        draw();
    }

    const headings = columns.map((column, index) =>
        html(
            styled("th", column),
            {scope: "col"},
            button(column.title, () => sortBy(index)),
        ),
    );
    body.addEventListener("keydown", moveBetweenRows);
    more.classList.add("more");
    draw();
    return html(
        "div",
        {},
        html("div.scroll", {}, html("table.rows", {}, html("thead", {}, html("tr", {}, headings)), body)),
        more,
    );
}

/** @param {KeyboardEvent} event */
function moveBetweenRows(event) {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    /** @type {Element | null | undefined} */
    let row = document.activeElement?.closest("tr");
    do row = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling;
    while (row && !row.querySelector("a"));
    row?.querySelector("a")?.focus();
    if (row) event.preventDefault();
}
