// Numbers and names as people read them.

const IS_TIME = report.share_noun === "time";
const SHARE_TITLE = IS_TIME ? "Time" : "Share";
const OF_ALL = `of ${report.share_noun}`;

/** @param {number[]} numbers */
const sum = numbers => numbers.reduce((total, each) => total + each, 0);

/** @param {number[]} numbers */
const largest = numbers => numbers.reduce((most, each) => Math.max(most, each), 0);

/**
 * @template T, K
 * @param {T[]} items
 * @param {(item: T) => K} keyOf
 */
function groupBy(items, keyOf) {
    /** @type {Map<K, T[]>} */
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        groups.get(key)?.push(item) ?? groups.set(key, [item]);
    }
    return groups;
}

// Figures are rounded as in the text reports: see base/sheet.c.
const ROUNDING_SLACK = 1e-9;

/** @param {number} number @param {number} decimals */
const decimalText = (number, decimals) => (number + Math.sign(number) * ROUNDING_SLACK).toFixed(decimals);

/** @param {number} number */
const numberText = number => decimalText(number, number < 10 ? 2 : Number(number < 100));

/** @param {number} fraction */
function percent(fraction) {
    const hundredths = 100 * fraction + ROUNDING_SLACK;
    if (fraction > 0 && hundredths < 0.05) return "<0.1%";
    return Math.max(hundredths, 0).toFixed(Number(fraction > 0 && hundredths < 0.95)) + "%";
}

/** @param {number} number */
const countText = number => Math.round(number).toLocaleString("en-US");

/** @param {number} number */
const shortCount = number =>
    number.toLocaleString("en-US", {notation: "compact", maximumSignificantDigits: 3});

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${countText(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;

/** @param {number} bytes */
function sizeText(bytes) {
    const unit = Math.max(0, Math.min(Math.floor(Math.log2(bytes * 1024 / 1023.5) / 10), 6)),
        scaled = bytes / 1024 ** unit;
    return `${Number(scaled.toFixed(scaled < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit]}`;
}

/** @param {number} seconds */
function secondsText(seconds) {
    if (seconds > 0 && seconds < 0.1) return `${Number((seconds * 1000).toPrecision(2))} ms`;
    return `${seconds < 100 ? seconds.toFixed(seconds < 10 ? 2 : 1) : countText(seconds)} s`;
}

/** @param {string} path */
const fileName = path => path.slice(path.lastIndexOf("/") + 1);

/** Folds long template arguments: "std::map<…>::find". @param {string} name */
function folded(name) {
    if (name.length <= 40) return name;
    let depth = 0,
        result = "";
    for (const piece of name.match(/operator[-<>=]+|[<>]|[^<>]/gu) ?? []) {
        depth -= Number(piece === ">");
        if (depth === 0) result += piece === "<" ? "<…" : piece;
        depth += Number(piece === "<");
    }
    return depth === 0 && !name.startsWith("<") ? result : name;
}

/** @param {Frame} frame */
const placeText = frame => (frame.file ? fileName(frame.file) + (frame.line ? `:${frame.line}` : "") : "");

/** "function > memcpy". @param {Frame & {inside?: ?string}} frame */
const callText = frame => [frame.function, ...(frame.inside ? [frame.inside] : [])].map(folded).join(" > ");

/** @param {AnyObject} object */
const patternText = ({pattern, stride}) => (stride && pattern === "strided" ? `stride ${stride}` : pattern);

/** @param {Input} input */
const inputText = input => (input.rank ? `rank ${input.rank}` : fileName(input.path ?? "this run"));

/** @param {{share: number, approximate?: boolean, scaled?: boolean}} row */
const shareText = row => (row.approximate || row.scaled ? "~" : "") + percent(row.share);

/** @param {number} share Of some data. @param {number} kernel The kernel's part of that. */
const splitText = (share, kernel) =>
    `${percent(Math.max(share - kernel, 0))} waiting at it, ${report.time_estimated ? "~" : ""}${percent(kernel)} in the kernel for its pages`;

/** @param {string} text */
const capitalised = text => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {AnyObject} object @param {string} name */
const fieldText = (object, name) => (object.layout && !name.startsWith("+") ? `.${name}` : name);

/** @param {number} shown @param {number} all @param {string} what */
const leftOut = (shown, all, what) =>
    shown < all &&
    `This file holds the top ${countText(shown)} of ${countText(all)} ${what}. --top 0 includes everything.`;
