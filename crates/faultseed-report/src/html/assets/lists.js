// The list views: faults and uncovered obligations.

const PAGE_SIZE = 40;

/** Renders `items` in groups, with search and filters. Further pages are rendered on scroll. */
function showList(section, view, settings, { items, choices, defaults, getKey, getText, getGroupKey, render, describe, hint }) {
  const selected = new Set(settings.get("show")?.split(",").filter(Boolean) ?? defaults);
  const [status, list] = [createElement("p", "faint"), createElement("div", "list")];
  let groups, renderedCount;
  const renderNextPage = () => {
    const page = groups.slice(renderedCount, renderedCount + PAGE_SIZE);
    list.append(...page.map(render));
    renderedCount += page.length;
    more.hidden = renderedCount === groups.length;
  };
  const more = createButton("toggle", renderNextPage, "Show more");
  const refresh = () => {
    const matches = createMatcher(search.value);
    const matching = items.filter((item) => matches((field) => getText(item, field)));
    const found = matching.filter((item) => selected.has(getKey(item)));
    [groups, renderedCount] = [[...groupBy(found, getGroupKey).values()], 0];
    const hidden = matching.length - found.length;
    status.textContent = describe(found) + (hidden ? ` The filters hide ${formatNumber(hidden)} more.` : "");
    list.replaceChildren();
    renderNextPage();
  };
  const onChange = () => {
    saveSettings(view, { show: [...selected], search: search.value });
    refresh();
  };
  const search = createSearchBox(hint, settings.get("search") ?? "", onChange);
  status.role = "status";
  section.replaceChildren(createElement("div", "toolbar", search, createToggles(choices, selected, onChange)), status, list, more);
  refresh();
  // After Back, restores the scroll position and focus to the group that was last active.
  const savedIndex = history.state?.group ?? -1;
  while (renderedCount <= savedIndex && renderedCount < groups.length) renderNextPage();
  list.children[savedIndex]?.scrollIntoView({ block: "center" });
  list.children[savedIndex]?.querySelector("summary")?.focus({ preventScroll: true });
  const mark = ({ target }) => history.replaceState({ group: [...list.children].indexOf(target.closest(".list > *")) }, "");
  for (const type of ["focusin", "click"]) list.addEventListener(type, mark);
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && renderNextPage(), { rootMargin: "600px" }).observe(more);
}

function showFaults(section, settings) {
  const items = getFaults();
  showList(section, "faults", settings, {
    items,
    choices: listCategoryChoices(items),
    defaults: items.some((fault) => fault.group) ? missedKeys : categories.map((category) => category.key),
    hint: "Search code, operators, ids, or test:name",
    getKey: (fault) => fault.category.key,
    getText: (fault, field) =>
      field
        ? fault.notes.map(([, note]) => getStrings()[note]).join(" ")
        : [`${fault.file.path}:${fault.line}`, fault.function, fault.description, fault.operator, fault.class, fault.id, fault.isNew ? "is:new" : ""].join(" "),
    describe(found) {
      const gaps = new Set(found.map((fault) => fault.group).filter(Boolean)).size;
      const order = gaps ? `, the most important first. The misses come from ${formatCount(gaps, "gap")} in the tests` : "";
      return `${formatCount(found.length, "fault")}${order}.`;
    },
    getGroupKey: (fault) => fault.group ?? fault,
    render: (group) =>
      createElement("div", group[0].group && "group", renderTruncated(group, 3, "with the same gap", (fault, index) =>
        renderFault(fault, { open: fault.group && index === 0, withLocation: true }))),
  });
}

function showUncovered(section, settings) {
  const items = getUncovered();
  const byCriterion = groupBy(items, (item) => item.criterion);
  const row = ({ file, line, criterion, description, code }) =>
    createElement("div", "obligation", createLink("location", formatHash("source", { file: file.path, line }), `${file.path}:${line}`),
      createElement("span", "tag", criterion), createElement("span", "description", renderObligation({ description, code })));
  showList(section, "uncovered", settings, {
    items,
    choices: criteria.map((key) => ({ key, label: key, count: byCriterion.get(key)?.length })),
    defaults: criteria,
    hint: "Search files, functions and code",
    getKey: (item) => item.criterion,
    getText: (item) => [`${item.file.path}:${item.line}`, item.function, item.description, item.code].join(" "),
    describe: (found) => `${formatCount(found.length, "thing")} that no test does.`,
    getGroupKey: (item) => `${item.file.path} ${item.function}`,
    render: (group) =>
      createElement("div", "group", createElement("h3", "", createElement("code", "", group[0].function)), renderTruncated(group, 8, "in this function", row)),
  });
}
