// The source view: one file, with hit counts in the gutter and faults between the lines.

/** Lines are rendered in blocks. In a long file, a block is rendered when it approaches the viewport. */
const BLOCK_LINES = 100;
const MAX_EAGER_BLOCKS = 20;

/** The verdict categories shown between the lines. The selection persists across files. */
const visibleCategories = new Set(missedKeys);
/** The criteria whose uncovered obligations are shown. Showing all by default would obscure the code. */
const visibleCriteria = new Set(["statement", "branch"]);
let fileQuery = "";

const countMisses = (faults) => faults.filter((fault) => fault.category.missed).length;
const compact = new Intl.NumberFormat("en", { notation: "compact" });

function renderFileList(current) {
  const list = createElement("div", "file-list");
  const getDirectory = (file) => file.path.slice(0, file.path.lastIndexOf("/") + 1);
  const entry = (file) => {
    const [gaps, word] = getFaults().length ? [countMisses(file.faults), "missed"] : [file.uncovered.length, "left"];
    const badge = gaps ? createElement("span", "badge", `${formatNumber(gaps)} ${word}`) : "";
    const name = file.path.slice(getDirectory(file).length);
    return Object.assign(createLink("", formatHash("source", { file: file.path }), name, badge), { ariaCurrent: file === current ? "page" : null });
  };
  const refresh = () => {
    const matches = createMatcher((fileQuery = search.value));
    const directories = groupBy([...files.values()].filter((file) => matches(() => file.path)), getDirectory);
    list.replaceChildren(...[...directories].map(([directory, own]) => createElement("div", "", createElement("p", "faint", directory), own.map(entry))));
  };
  const search = createSearchBox("Find a file", fileQuery, refresh);
  refresh();
  return createElement("aside", "", search, list);
}

/** If tests reach the line, its hit count is a button that calls `toggleTestNames`. */
function renderGutter(file, line, counts, toggleTestNames) {
  const [, hits, taken, branchCount, tests] = counts ?? [];
  const label = counts && `${compact.format(hits)}×`;
  const executions = Number.isInteger(tests) ? createButton("hits", toggleTestNames, label) : createElement("span", "hits", label);
  const branches = createElement("span", "branches", branchCount ? `${taken}/${branchCount}` : "");
  if (counts) executions.title = hits ? `executed ${formatCount(hits, "time")}; click for the tests` : "never executed";
  if (branchCount) branches.title = `${taken} of ${branchCount} branches taken`;
  const anchor = Object.assign(createLink("line-number", formatHash("source", { file: file.path, line }), line), { tabIndex: -1 });
  return [anchor, executions, branches];
}

function renderUnmeasuredLabel({ first, last, reason }) {
  const lines = first === last ? `line ${first}` : `lines ${first}–${last}`;
  return createElement("div", "below unmeasured", createElement("div", "note", createElement("b", "", `${lines} not measured`), reason));
}

/** Renders a line, its uncovered obligations and its faults. The fault count button reveals all faults. */
function renderSourceLine({ file, line, tokens, counts, faults = [], uncovered = [], selectedFault, isSelected, isSkipped, unmeasured }) {
  const [, hits, taken, branchCount, tests] = counts ?? [];
  const neverRan = counts ? hits === 0 : isSkipped;
  const isPartial = taken < branchCount || uncovered.some(({ criterion }) => criterion === "statement");
  const state = unmeasured ? "unmeasured" : neverRan ? "unexecuted" : isPartial ? "partial" : counts ? "executed" : "";
  const notes = uncovered.filter(({ criterion }) => !neverRan && (isSelected || visibleCriteria.has(criterion)));
  let reach;
  const toggleTestNames = () => {
    reach = reach ? reach.remove() : createElement("div", "below", createElement("div", "note reach", "reached by ", renderProse(getStrings()[tests])));
    if (reach) row.after(reach);
  };
  const below = createElement("div", "below");
  const renderDetails = (all) => {
    const shown = faults.filter((fault) => all || fault === selectedFault || visibleCategories.has(fault.category.key));
    const opened = shown.includes(selectedFault) ? selectedFault : shown.find((fault) => fault === fault.group?.[0]);
    shown.sort((a, b) => (b === opened) - (a === opened));
    below.replaceChildren(
      ...renderTruncated(notes, 3, "left on this line", (note) => createElement("div", "note", createElement("b", "", `◐ ${note.criterion}`), renderObligation(note))),
      ...renderTruncated(shown, all ? Infinity : 2, "on this line", (fault) => renderFault(fault, { open: fault === opened })));
  };
  const missed = countMisses(faults);
  const caught = faults.filter((fault) => fault.category.key === "caught").length;
  const faultButton = createButton(missed ? "fault-count has-misses" : caught ? "fault-count is-caught" : "fault-count", () => {
    faultButton.ariaExpanded = faultButton.ariaExpanded !== "true";
    renderDetails(faultButton.ariaExpanded === "true");
  }, missed ? `✗${missed}` : caught ? `✓${caught}` : `–${faults.length}`);
  faultButton.title = faultButton.ariaLabel = `${formatCount(faults.length, "fault")}: ${missed} missed, ${caught} caught`;
  const row = createElement("div", `line ${state}`, renderGutter(file, line, counts, toggleTestNames), faults.length ? faultButton : createElement("span"), createElement("code", "", renderTokens(tokens)));
  row.id = `line-${line}`;
  if (unmeasured) Object.assign(row.children[1], { textContent: counts ? "0×" : "?", title: `not measured: ${unmeasured.reason}` });
  const label = unmeasured?.first === line ? [renderUnmeasuredLabel(unmeasured)] : [];
  if (!faults.length && !notes.length) return [...label, row];
  renderDetails(false);
  return [...label, row, below];
}

function describeCoverage(counts) {
  const sum = (part) => formatNumber(counts.reduce((total, row) => total + part(row), 0));
  const lines = `${sum(([, hits]) => hits > 0)} of ${formatCount(counts.length, "measured line")} run`;
  return `${lines}, ${sum((row) => row[2])} of ${sum((row) => row[3])} branches taken`;
}

function renderRatioCell(ratio) {
  if (!ratio?.[1]) return createElement("td", "number faint", ratio ? "-" : "not measured");
  const cell = createElement("td", "number share", `${ratio[0]}/${ratio[1]}`);
  cell.style.setProperty("--share", `${(100 * ratio[0]) / ratio[1]}%`);
  return cell;
}

/** Renders the file's coverage as a summary line that expands to a table of functions. */
function renderFunctionTable(file) {
  const { counts, functions } = file.content();
  const row = ({ name, line, complexity, ratios }) =>
    createElement("tr", "", createElement("td", "", createLink("", formatHash("source", { file: file.path, line }), createElement("code", "", name))), createElement("td", "number", complexity), ratios.map(renderRatioCell));
  const entry = createElement("details", "card functions", createElement("summary", "", formatCount(functions.length, "function"), createElement("span", "faint", ` · ${describeCoverage(counts)}`)));
  const titles = ["complexity", ...criteria].map((title) => createElement("th", "number", title));
  entry.ontoggle = memoize(() => entry.appendChild(createElement("table", "matrix", createElement("tr", "", createElement("th"), titles), functions.map(row))));
  return counts.length ? entry : "";
}

function renderListing(file, selectedFault, selectedLine) {
  const { text, counts, functions, unmeasured } = file.content();
  const skipped = new Set();
  for (const [first, last] of functions.flatMap((own) => own.unexecuted)) for (let line = first; line <= last; line++) skipped.add(line);
  const lines = tokenizeLines(text.replace(/\n$/, ""));
  const unmeasuredByLine = new Map();
  for (const [first, last, reason] of unmeasured) {
    const range = { first, last, reason: getStrings()[reason] };
    for (let line = first; line <= Math.min(last, lines.length); line++) unmeasuredByLine.set(line, range);
  }
  const countsByLine = new Map(counts.map((row) => [row[0], row]));
  const [faultsByLine, uncoveredByLine] = [file.faults, file.uncovered].map((items) => groupBy(items, (item) => item.line));
  const observer = new IntersectionObserver((seen) => seen.forEach((it) => it.isIntersecting && it.target.render()), { rootMargin: "1500px" });
  const blocks = Array.from({ length: Math.ceil(lines.length / BLOCK_LINES) }, (_, index) => {
    const [block, first] = [createElement("div"), index * BLOCK_LINES + 1];
    const own = lines.slice(first - 1, first - 1 + BLOCK_LINES);
    block.style.minHeight = `${own.length}lh`;
    block.render = memoize(() => {
      block.append(...own.flatMap((tokens, offset) => {
        const line = first + offset;
        return renderSourceLine({ file, line, tokens, selectedFault, isSelected: line === selectedLine, isSkipped: skipped.has(line), unmeasured: unmeasuredByLine.get(line), counts: countsByLine.get(line), faults: faultsByLine.get(line), uncovered: uncoveredByLine.get(line) });
      }));
      return true;
    });
    if (Math.abs(first - selectedLine) < BLOCK_LINES * MAX_EAGER_BLOCKS / 2 || lines.length <= BLOCK_LINES * MAX_EAGER_BLOCKS) block.render();
    else observer.observe(block);
    return block;
  });
  const titles = ["line", counts.length ? "runs" : "", counts.length ? "branch" : "", file.faults.length ? "faults" : ""];
  const head = createElement("div", "line titles", titles.map((title) => createElement("span", "hits", title)));
  return createElement("div", counts.length || unmeasured.length ? "listing" : "listing uncounted", head, blocks);
}

function showSource(section, settings) {
  const [all, id, path] = [getFaults(), settings.get("fault"), settings.get("file")];
  const firstUncovered = getUncovered()[0];
  const selectedFault = id ? all.find((fault) => fault.id.startsWith(id)) : undefined;
  const named = [...files.values()].find((file) => file.path === path);
  const file = id || path ? (selectedFault?.file ?? named) : (all[0]?.file ?? firstUncovered?.file ?? files.values().next().value);
  const pane = createElement("div", "pane");
  const scrolled = section.querySelector(".file-list")?.scrollTop;
  section.replaceChildren(renderFileList(file), pane);
  section.querySelector(".file-list").scrollTop = scrolled;
  section.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  if (!file) return pane.append(createElement("p", "alert", id ? `This run has no fault ${id}.` : `This run has no source${path ? ` for ${path}` : ""}.`));

  const line = selectedFault?.line ?? Number(settings.get("line") ?? 1);
  const rerender = () => pane.lastChild.replaceWith(renderListing(file, selectedFault, line));
  const uncoveredByCriterion = groupBy(file.uncovered, (item) => item.criterion);
  const gaps = criteria.filter((key) => key !== "function").map((key) => ({ key, label: `◐ ${key}`, count: uncoveredByCriterion.get(key)?.length }));
  const toolbar = createElement("div", "toolbar", createElement("h2", "", createElement("code", "", file.path)), createToggles(listCategoryChoices(file.faults), visibleCategories, rerender), createToggles(gaps, visibleCriteria, rerender));
  pane.append(toolbar, renderFunctionTable(file), renderListing(file, selectedFault, line));
  const row = (selectedFault || settings.has("line")) && document.getElementById(`line-${line}`);
  if (!row) return;
  row.classList.add("selected");
  const entry = selectedFault && document.getElementById(`fault-${selectedFault.id}`);
  (entry ?? row).scrollIntoView({ block: entry ? "center" : "start" });
  entry?.firstChild.focus({ preventScroll: true });
}
