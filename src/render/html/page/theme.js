// Light or dark: the system's choice, until the reader makes another.

/** A browser may refuse storage to a local file. @param {(storage: Storage) => void} use */
function withStorage(use) {
    try {
        use(localStorage);
    } catch {}
}

const THEME_KEY = "stallmap theme",
    rootStyle = document.documentElement.style;

function switchTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const theme = (rootStyle.colorScheme || system) === "dark" ? "light" : "dark";
    rootStyle.colorScheme = theme === system ? "" : theme;
    withStorage(storage => storage.setItem(THEME_KEY, rootStyle.colorScheme));
}

withStorage(storage => (rootStyle.colorScheme = storage.getItem(THEME_KEY) ?? ""));
find("#theme").addEventListener("click", switchTheme);
