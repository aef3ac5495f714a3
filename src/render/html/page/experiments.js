// What `stallmap try` measured.

/** @type {Record<string, string | undefined>} */
const VERDICT_HUES = {faster: "good", slower: "bad", "behaved differently": "bad"};

const allExperiments = report.tried
    ? [...report.tried.experiments, ...(report.tried.together ? [report.tried.together] : [])]
    : [];

/** @param {number} ratio */
const ratioDigits = ratio => (ratio >= 100 ? "over 99" : ratio.toFixed(ratio < 9.995 ? 2 : 0));

/** @param {number} ratio */
const ratioText = ratio => `${ratioDigits(ratio)}×`;

/** @param {[number, number]} interval */
const intervalText = interval => interval.map(ratioDigits).join(" to ");

/** @param {number} bytes */
function memoryChangeText(bytes) {
    const mebibytes = Math.round((10 * Math.abs(bytes)) / 2 ** 20) / 10;
    return `${bytes < 0 && mebibytes ? "−" : "+"}${decimalText(mebibytes, Number(mebibytes < 10))} MiB`;
}

/** A link to the group that holds all of its objects, or else to the hottest. @param {Experiment} experiment */
function triedLink({objects, variable, object}) {
    const group = groupOfObject.get(objects[0]),
        name = variable ?? object ?? "";
    if (objects.length === 1 && allObjects[objects[0]]) return objectLink(objects[0]);
    if (!group || objects.some(index => groupOfObject.get(index) !== group))
        return objectLink(objects[0] ?? null, name);
    return itemLink({...groupItem(group), title: objects.length === group.count ? group.name : name});
}

/** The ratio and its interval on a scale from 0, with a tick at 1. @param {Experiment} experiment @param {number} end */
const ratioBar = ({ratio, interval, verdict}, end) =>
    ratio !== null &&
    html(
        `span.ratio.hue-${VERDICT_HUES[verdict] ?? "unknown"}`,
        {
            style: `--one: ${1 / end}; --at: ${ratio / end}; --from: ${(interval?.[0] ?? ratio) / end}; --to: ${Math.min((interval?.[1] ?? ratio) / end, 1)}`,
        },
        html("i"),
    );

/** @param {Experiment[]} experiments */
function experimentTable(experiments) {
    const end = Math.max(1.25, 1.1 * largest(experiments.map(each => each.ratio ?? 0)));
    return table(experiments, [
        {title: "Time", value: each => each.ratio, cell: each => html("b", {}, ratioText(each.ratio ?? 1))},
        {
            title: "Remedy",
            style: "name",
            value: each => each.title,
            cell: each => [
                each.title,
                " ",
                triedLink(each),
                html(
                    "span.type",
                    {},
                    chip(each.verdict, VERDICT_HUES[each.verdict] ?? "unknown"),
                    each.reason ?? each.effect,
                ),
            ],
        },
        {title: "Interval", minor: true, value: each => each.interval && intervalText(each.interval)},
        {
            title: "Against no remedy",
            minor: true,
            value: each => each.ratio,
            cell: each => ratioBar(each, end),
        },
        {...numberColumn("Peak memory", each => each.peak_change_bytes, memoryChangeText), minor: true},
        {...numberColumn("Runs", each => each.runs), minor: true},
    ]);
}

/** Those that were faster, best first, with what to change. @param {Experiment[]} experiments */
function gainList(experiments) {
    const gains = experiments
        .filter(each => each.verdict === "faster")
        .sort((a, b) => (a.ratio ?? 1) - (b.ratio ?? 1));
    return findingList(
        "Measured gains",
        gains.map(gain =>
            finding(
                "gain",
                ratioText(gain.ratio ?? 1),
                "the time",
                [capitalised(gain.title), (gain.variable ?? gain.object) && ": ", triedLink(gain)],
                [
                    html(
                        "p",
                        {},
                        `Measured in ${counted(gain.runs, "run")}${gain.interval ? `, as ${intervalText(gain.interval)}` : ""}.`,
                    ),
                    gain.remedy && html("p.remedy", {}, markedUp(gain.remedy)),
                    gain.setting && html("p", {}, "Without an edit: ", html("code", {}, gain.setting)),
                ],
            ),
        ),
    );
}

/** Points to the experiments, or to the command that would run them. */
const trialNote = () =>
    report.tried
        ? allExperiments.length > 0 &&
          html(
              "p.note",
              {},
              html("a", {href: "#try"}, `${counted(allExperiments.length, "experiment")} by stallmap try`),
          )
        : report.counts.proposals > 0 &&
          html(
              "p.note",
              {},
              "To measure remedies without editing anything: ",
              html("code", {}, "stallmap try --format html -o report.html -- COMMAND"),
          );

/** @param {number[]} objects */
function triedCard(objects) {
    const own = allExperiments.filter(each => each.objects.some(index => objects.includes(index)));
    return (
        own.length > 0 &&
        card("Remedies tried", html("a", {href: "#try"}, "all experiments"), experimentTable(own))
    );
}

/** @param {Tried} tried */
function experimentsPage({seconds, runs, stopped, advice, notes}) {
    const why = stopped === "budget" ? "The budget ran out" : "The trial was interrupted",
        isUnclear = stopped && allExperiments.some(each => each.verdict === "unclear");
    return [
        messageList(isUnclear ? [`${why}, so what is unclear needs more runs.`] : [], "warning"),
        gainList(allExperiments),
        card(
            "Experiments",
            muted(
                counted(runs, "run") + (seconds === null ? "" : `; ${secondsText(seconds)} without a remedy`),
            ),
            html(
                "p.caption",
                {},
                allExperiments.length
                    ? "Time with each remedy, over time without it. Below 1 is faster."
                    : "The profile gave no reason for any experiment.",
            ),
            allExperiments.length > 0 && experimentTable(allExperiments),
        ),
        advice.length > 0 && card("What takes an edit to try", null, plainList(advice)),
        notes.length > 0 && card("Notes", null, plainList(notes)),
    ];
}
