// Selects the view from the URL hash, and handles keyboard shortcuts.

const tabs = [...document.querySelectorAll("nav a")];
const viewRenderers = { faults: showFaults, uncovered: showUncovered, source: showSource };
const getCurrentSection = () => document.querySelector("main > section:not([hidden])");

function showCurrentView() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const view = tabs.some((tab) => tab.hash === `#${name}`) ? name : "overview";
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  for (const section of document.querySelectorAll("main > section")) {
    section.hidden = section.id !== `view-${view}`;
    // Fault elements have ids, so only one view may contain them at a time.
    if (section.hidden && section.id.slice("view-".length) in viewRenderers) section.replaceChildren();
  }
  scrollTo(0, 0);
  viewRenderers[view]?.(getCurrentSection(), new URLSearchParams(query));
}

/** Focuses the next or previous fault, relative to the focused one or else to the top of the viewport. */
function moveFocus(direction) {
  const summaries = [...getCurrentSection().querySelectorAll(".fault > summary")];
  const focused = summaries.indexOf(document.activeElement.closest(".fault")?.firstChild);
  const onScreen = () => summaries.findIndex((summary) => summary.getBoundingClientRect().top > 0);
  const next = summaries[focused < 0 ? onScreen() - (direction < 0) : focused + direction];
  next?.focus({ preventScroll: true });
  next?.parentElement.scrollIntoView({ block: "center" });
}

function focusSearch() {
  if (!getCurrentSection().querySelector("input")) {
    history.pushState(null, "", tabs[1].hash);
    showCurrentView();
  }
  getCurrentSection().querySelector("input").select();
}

function openFocusedFault() {
  const fault = document.activeElement.closest(".fault")?.fault;
  if (fault) location.hash = formatHash("source", { fault: fault.id });
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const keyBindings = {
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  o: openFocusedFault,
  t: switchTheme,
  "/": focusSearch,
  "?": () => document.getElementById("keys").togglePopover(),
  ...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => tab.click()])),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) return event.key === "Enter" || event.key === "Escape" ? event.target.blur() : undefined;
  if (!Object.hasOwn(keyBindings, event.key)) return;
  event.preventDefault();
  keyBindings[event.key]();
});

const COLLAPSED_ROW_COUNT = 8;
for (const table of document.querySelectorAll("table.folding")) {
  const rest = [...table.rows].slice(1 + COLLAPSED_ROW_COUNT);
  if (rest.length < 2) continue;
  const setCollapsed = (isCollapsed) => {
    for (const row of rest) row.hidden = isCollapsed;
    more.textContent = isCollapsed ? `Show ${formatNumber(rest.length)} more` : "Show fewer";
  };
  const more = createButton("plain more", () => setCollapsed(!rest[0].hidden));
  table.after(more);
  setCollapsed(true);
}
for (const element of document.querySelectorAll(".prose")) element.replaceChildren(...renderProse(element.textContent));
document.getElementById("theme").onclick = switchTheme;
history.scrollRestoration = "manual";
addEventListener("hashchange", showCurrentView);
showCurrentView();
