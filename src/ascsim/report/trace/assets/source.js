// The source, with the profile of the whole run in its margin.

const KEYWORDS = "auto|bool|break|case|class|const|constexpr|continue|def|do|else|extern|float|for|from|half|if|import|in(?= )|inline|int|namespace|private|public|return|sizeof|static|struct|switch|template|typename|using|void|while|with|u?int\\d+_t|__\\w+__";
const TOKEN = new RegExp(`((?:^|\\s)//.*|/\\*.*?(?:\\*/|$)|^\\s*\\*(?:[ /].*|$)|(?:^|\\s)# .*)|("(?:\\\\.|[^"\\\\])*")|(^\\s*#\\w+|\\b(?:${KEYWORDS})\\b)|(\\b\\d[\\w.]*)`, "g");
const TOKEN_KINDS = ["comment", "string", "keyword", "number"];
const MAX_LINE_LENGTH = 1000;
const listings = new Map();

function highlightSyntax(text) {
  const parts = [];
  let consumed = 0;
  for (const match of text.matchAll(TOKEN)) {
    parts.push(text.slice(consumed, match.index), h(`span.${TOKEN_KINDS[match.slice(1).findIndex(Boolean)]}`, match[0]));
    consumed = match.index + match[0].length;
  }
  return [...parts, text.slice(consumed)];
}

const compact = new Intl.NumberFormat("en-US", { notation: "compact" });

function createProfileMargin(counts) {
  if (!counts) return [h("span.count"), h("span.share")];
  const share = counts.lanes ? Math.floor((100 * counts.active_lanes) / counts.lanes) : null;
  const conflicts = Object.keys(BankConflict).filter((kind) => counts[kind.toLowerCase()]);
  const title = [
    `executed ${formatCount(counts.executed, "time")} in the whole run`,
    share !== null && `${share}% of lanes active`,
    ...["ub_read", "ub_written", "gm_read", "gm_written"].map((name) => counts[name] && `${formatCount(counts[name], "byte")} of ${name.slice(0, 2).toUpperCase()} ${name.slice(3)}`),
    ...conflicts.map((kind) => formatConflicts(kind, counts[kind.toLowerCase()])),
  ].filter(Boolean).join("\n");
  return [h(`span.count.${conflicts.length ? "conflict" : ""}`, { title }, compact.format(counts.executed)), h("span.share", { title }, share !== null && share < 100 && `${share}%`)];
}

function getListing(file) {
  if (!listings.has(file)) {
    const indexByLine = (items) => new Map(items.filter((each) => each.file === file).map((each) => [each.line, each]));
    const [counts, recorded, flagged] = [data.profile, data.calls, data.findings.toReversed()].map(indexByLine);
    const rows = data.files[file].lines.map((text, n) => {
      const line = n + 1, classes = `${recorded.has(line) ? "recorded" : ""}.${flagged.get(line)?.severity ?? ""}`;
      const click = () => recorded.has(line) && getSelection().isCollapsed && showLine(file, line, 1, true);
      return h(`div.line.${classes}`, { click }, createProfileMargin(counts.get(line)), h("span.number-in-file", String(line)), h("code", highlightSyntax(text.slice(0, MAX_LINE_LENGTH))));
    });
    listings.set(file, h("div.listing", rows.length ? rows : h("p.summary", "The file could not be read.")));
  }
  return listings.get(file);
}

function showSource({ file, line }) {
  const container = getElement("source");
  const createTab = ({ path }, n) => h("button", { title: path, "aria-pressed": String(n === file), click: () => showSource({ file: n }) }, path.split("/").at(-1));
  replaceContent(getElement("files"), data.files.map(createTab));
  container.querySelector(".current")?.classList.remove("current");
  if (file == null) return;
  if (container.firstChild !== getListing(file)) container.replaceChildren(getListing(file));
  const row = getListing(file).children[line - 1];
  if (!row) return;
  row.classList.add("current");
  const top = row.offsetTop - container.scrollTop;
  if (top < 40 || top > container.clientHeight - 60) container.scrollTop = row.offsetTop - container.clientHeight / 2.5;
}
