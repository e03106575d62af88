// Syntax highlighting for Rust.

const TOKEN = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*)/,
    /(?<string>[bc]?r(?<hashes>#*)"[^]*?"\k<hashes>|[bc]?"(?:[^"\\]|\\[^])*"|b?'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})')/,
    /(?<special>#!?\[[\w:]+|'\w+|\w+!(?!=))/,
    /(?<number>\d\w*(?:\.\d\w*)?)/,
    /(?<word>[\p{L}_][\p{L}\d_]*)/u,
  ].map((pattern) => pattern.source).join("|"),
  "gu",
);

const KEYWORDS = new Set(
  `as async await break const continue crate dyn else enum extern false fn for if impl in let loop match mod move mut
   pub ref return self Self static struct super trait true type unsafe use where while`.split(/\s+/),
);

/** Returns the end offset of the block comment at `start`. Block comments nest. */
function findCommentEnd(text, start) {
  const marks = Object.assign(/\/\*|\*\//g, { lastIndex: start });
  for (let depth = 0, mark; (mark = marks.exec(text)); ) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return text.length;
}

function getTokenKind({ groups }) {
  if (!groups.word) return ["comment", "string", "special", "number"].find((kind) => groups[kind]);
  return KEYWORDS.has(groups.word) ? "keyword" : /^[A-Z]/.test(groups.word) ? "type" : "";
}

/** Returns the `[kind, text]` tokens of each line. `kind` is empty for plain text. */
function tokenizeLines(text) {
  const lines = [[]];
  const add = (kind, fragment) =>
    fragment.split("\n").forEach((part, index) => {
      if (index > 0) lines.push([]);
      if (part) lines.at(-1).push([kind, part]);
    });
  let done = (TOKEN.lastIndex = 0);
  for (let match; (match = TOKEN.exec(text)); ) {
    if (match[0] === "/*") TOKEN.lastIndex = findCommentEnd(text, match.index);
    const kind = getTokenKind(match);
    if (!kind) continue;
    add("", text.slice(done, match.index));
    add(kind, text.slice(match.index, (done = TOKEN.lastIndex)));
  }
  add("", text.slice(done));
  return lines;
}

const renderTokens = (tokens) => tokens.map(([kind, text]) => (kind ? createElement("span", `code-${kind}`, text) : text));
const highlightLine = (line) => renderTokens(tokenizeLines(line).flat());
