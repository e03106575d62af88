// Lazily parsed run data, and the elements that all views share.

const memoize = (compute) => {
  let value;
  return () => (value ??= compute());
};

/** Returns a map from each key to its items, in their original order. */
function groupBy(items, getKey) {
  const groups = new Map();
  for (const item of items) groups.get(getKey(item))?.push(item) ?? groups.set(getKey(item), [item]);
  return groups;
}

const readBlock = (name) => JSON.parse(document.getElementById(`data-${name}`).textContent);

const categories = readBlock("categories");
const criteria = readBlock("criteria");
const getStrings = memoize(() => readBlock("strings"));

const files = new Map(
  readBlock("files").map(([index, path]) => {
    const content = memoize(() => {
      const [text, counts, diffs, rows, unmeasured] = readBlock(`file-${index}`);
      const functions = rows.map(([name, line, complexity, ratios, unexecuted]) => ({ name, line, complexity, ratios, unexecuted }));
      return { text, counts, diffs, functions, unmeasured };
    });
    return [index, { path, content, faults: [], uncovered: [] }];
  }),
);

/** Returns all faults: the misses in rank order, then the others in source order. */
const getFaults = memoize(() => {
  const text = getStrings();
  const all = readBlock("faults").map(([id, fileIndex, line, column, category, names, notes, isNew]) => {
    const file = files.get(fileIndex);
    const fault = { id, file, line, column, notes, isNew, category: categories[category], indexInFile: file.faults.length };
    file.faults.push(fault);
    [fault.function, fault.description, fault.operator, fault.class] = names.map((index) => text[index]);
    return fault;
  });
  const groups = readBlock("groups").map((members) => members.map((index) => all[index]));
  for (const group of groups) for (const fault of group) fault.group = group;
  return groups.flat().concat(all.filter((fault) => !fault.group));
});

/** Returns the uncovered obligations. */
const getUncovered = memoize(() =>
  readBlock("uncovered").map(([fileIndex, line, texts]) => {
    const [name, criterion, description, code] = texts.map((index) => getStrings()[index]);
    const obligation = { file: files.get(fileIndex), line, function: name, criterion, description, code };
    obligation.file?.uncovered.push(obligation);
    return obligation;
  }).filter((obligation) => obligation.file),
);

/** Creates an element. String `children` become text nodes, never markup. */
function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

function createButton(className, action, ...children) {
  return Object.assign(createElement("button", className, ...children), { type: "button", onclick: action });
}

const formatHash = (view, settings) => `#${view}?${new URLSearchParams(settings)}`;
const createLink = (className, href, ...children) => Object.assign(createElement("a", className, ...children), { href });
const formatNumber = (value) => value.toLocaleString("en");
const formatCount = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
const renderSymbol = (category) => Object.assign(createElement("span", "symbol", category.symbol), { ariaHidden: "true" });

/** Renders `text`, with backtick-delimited spans as code. */
const renderProse = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? createElement("code", "", part) : part));

/** Renders what a test must do to cover an obligation. */
const renderObligation = ({ description, code }) => [...renderProse(description), code && ": ", code && createElement("code", "", highlightLine(code))];

/** Stores `settings` in the URL, so that the view can be shared, without adding a history entry. */
const saveSettings = (view, settings) => history.replaceState(null, "", formatHash(view, settings));

function createCopyButton(label, text) {
  const copy = createButton("plain", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "copied";
    setTimeout(() => (copy.textContent = label), 1200);
  }, label);
  return navigator.clipboard && Object.assign(copy, { title: text });
}

function renderDiff(fault) {
  const rows = fault.file.content().diffs[fault.indexInFile];
  const indents = rows.filter(([sign]) => sign !== " ").map(([, ...parts]) => parts.join("").search(/\S/));
  const indent = Math.min(...indents.filter((width) => width >= 0));
  return createElement("div", "diff", rows.map(([sign, before, middle, after]) => {
    if (sign === " ") return createElement("div", "faint", `  ${before}`);
    const parts = [before.slice(indent), middle.slice(Math.max(0, indent - before.length)), after];
    const code = [highlightLine(parts[0]), parts[1] && createElement("mark", "", parts[1]), highlightLine(parts[2])];
    return createElement("div", sign === "-" ? "removed" : "added", createElement("span", "sign", `${sign} `), ...code);
  }));
}

/** Renders `fault` as a summary line that expands to its diff and notes. */
function renderFault(fault, { open, withLocation }) {
  const { category } = fault;
  const href = formatHash("source", { fault: fault.id });
  const summary = createElement("summary", "",
    createElement("span", "tag", renderSymbol(category), category.missed ? `missed: ${category.label}` : category.label),
    createElement("span", "description", fault.isNew ? createElement("span", "badge", "new") : "", renderProse(fault.description),
      withLocation && createElement("span", "faint", " in ", createElement("code", "", fault.function))),
    withLocation && createLink("location", href, `${fault.file.path}:${fault.line}:${fault.column}`));
  const entry = Object.assign(createElement("details", `fault is-${category.key}`, summary), { id: `fault-${fault.id}`, fault });
  const fill = memoize(() => {
    const notes = fault.notes.map((note) => note.map((text) => getStrings()[text]));
    if (fault.group?.length > 1) notes.push(["same gap", `one test may also catch ${formatCount(fault.group.length - 1, "other fault")}`]);
    const actions = createElement("div", "actions faint", `${fault.operator} (${fault.class})`, createLink("", href, createElement("code", "", fault.id)),
      createCopyButton("copy link", new URL(href, location).href), createCopyButton("copy command", `cargo faultseed show ${fault.id}`));
    const rows = notes.flatMap(([label, note]) => [createElement("dt", "", label), createElement("dd", "", renderProse(note))]);
    entry.append(renderDiff(fault), createElement("dl", "", rows), actions);
    return true;
  });
  entry.ontoggle = fill;
  if (open) entry.open = fill();
  return entry;
}

/** Renders the first `limit` of `items`, and a button that reveals the rest. */
function renderTruncated(items, limit, noun, render) {
  if (items.length <= limit + 1) return items.map(render);
  const more = createButton("plain rest", () => {
    const rest = items.slice(limit).map((item, index) => render(item, limit + index));
    more.replaceWith(...rest);
    rest[0].firstChild.focus();
  }, `Show ${formatNumber(items.length - limit)} more ${noun}`);
  return [...items.slice(0, limit).map(render), more];
}

/** Creates one button per choice, which toggles its key in the set `selected`. */
function createToggles(choices, selected, onChange) {
  return choices.filter(({ count }) => count > 0).map(({ key, label, count, category }) => {
    const toggle = createButton(category ? `toggle is-${key}` : "toggle", () => {
      if (!selected.delete(key)) selected.add(key);
      toggle.ariaPressed = selected.has(key);
      onChange();
    }, category && renderSymbol(category), label, createElement("span", "faint", ` ${formatNumber(count)}`));
    return Object.assign(toggle, { ariaPressed: selected.has(key) });
  });
}

function listCategoryChoices(faults) {
  const count = (category) => faults.reduce((sum, fault) => sum + (fault.category === category), 0);
  return categories.map((category) => ({ ...category, category, count: count(category) }));
}

const missedKeys = categories.filter((category) => category.missed).map((category) => category.key);

function createSearchBox(placeholder, value, onChange) {
  return Object.assign(createElement("input"), { type: "search", placeholder, ariaLabel: placeholder, value, oninput: onChange });
}

/** Returns a predicate that requires every term of `query`. `getText` receives a term's `test:` prefix, if any. */
function createMatcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => word.match(/^(test:(?!:))?(.*)/));
  return (getText) => words.every(([, field, word]) => getText(field).toLowerCase().includes(word));
}
