// The findings, each with links to its steps.

const MAX_REPORTED_ROWS = 8;
const getLocations = (finding) => [finding, ...finding.related];

function formatLocation({ file, line }) {
  return file == null ? "" : `${data.files[file].path.split("/").at(-1)}:${line}`;
}

/** Return the findings that link to this step. */
const getFindingsAt = (index) => data.findings.filter((finding) => getLocations(finding).some((each) => each.steps.includes(index)));

/** Return the steps at which a pipe or core waits without end. */
const getBlockedSteps = () => data.findings.filter((each) => each.code === "deadlock").flatMap((each) => [each, ...each.related.filter((note) => note.isWait)]).flatMap((each) => each.steps);

function openFinding(finding) {
  if (finding.steps.length) return jumpToStep(finding.steps[0]);
  pushHistory(() => showFindingWithoutStep(finding));
}

/** Show the finding alone, since the state at any step would be unrelated to it. */
function showFindingWithoutStep(finding) {
  view.finding = finding;
  document.body.classList.add("no-step");
  getElement("position").value = "no step";
  const lastStep = finding.lastStep != null && h("p.last-step", h("button.link", { click: () => jumpToStep(finding.lastStep) }, "Go to the last step before it"));
  replaceContent(getElement("step"), h("div.head", h("h2", "No step")), createFindingBanner(finding), lastStep).scrollTop = 0;
  showSource(finding);
}

/** One link for each core; a location with no recorded step links to its source line. */
function createLocationLinks(location) {
  const createLink = (text, click, isCurrent) => [h("button.link", { click, "aria-current": isCurrent && "step" }, text), " "];
  if (!location.steps.length) return location.file != null && createLink(formatLocation(location), () => showSource(location));
  return location.steps.map((index, n) => {
    const track = getTrack(index), line = n === 0 && formatLocation(location.file == null ? getCall(index) : location);
    const core = (location.steps.length > 1 || track !== view.track) && `core ${track.core}`;
    return createLink([line, core].filter(Boolean).join(" · "), () => jumpToStep(index), !view.finding && index === view.step);
  });
}

function createFindingBanner(finding) {
  const isAtOnlyStep = finding.steps.length === 1 && finding.steps[0] === view.step;
  return h(
    `div.finding.${finding.severity}`,
    h("p", h("b", finding.code), " ", finding.message, " ", finding.steps.length > 0 && !isAtOnlyStep && h("span.primary", createLocationLinks(finding))),
    finding.related.map((note) => h("p.related", createLocationLinks(note), note.message)),
    finding.help && h("p.help", finding.help),
    finding.remark && h("p.remark", finding.remark),
  );
}

const getReportedRanges = (step) => getFindingsAt(step.index).map((each) => each.bytes).filter((bytes) => bytes?.memory === "ub");
const isReported = (ranges, address, size) => ranges.some((each) => each.begin < address + size && address < each.end);

/** The rows of UB that a finding reports, from the first reported byte. */
function createReportedPanel(step, reported) {
  const begin = Math.max(reported.begin, 0), end = Math.min(reported.end, CONSTANTS.UB_BYTES), buffer = step.after.findBufferAt(begin), origin = buffer?.begin ?? 0;
  if (begin >= end) return null;
  const type = getAccessType(step, buffer), size = data.types[type].size, rowBytes = size * getColumnCount(size);
  const first = begin - ((begin - origin) % rowBytes), rowCount = Math.ceil((end - first) / rowBytes);
  const rows = range(Math.min(rowCount, MAX_REPORTED_ROWS)).map((n) => first + n * rowBytes);
  const getMarks = (address, bytes) => (isReported([reported], address, bytes) ? { isReported: true } : { isIdle: true });
  const more = rowCount > rows.length && h("button.link", { click: () => inspectBuffer(buffer, type, rows.at(-1) + rowBytes) }, `${formatCount(rowCount - rows.length, "more row")}…`);
  const title = h("h3", h("code", buffer?.name ?? "UB"), h("span.role.error", "reported"), h("small", `bytes ${formatNumber(begin - origin)} to ${formatNumber(end - origin - 1)} · ${type}`));
  return h("div.panel.reported-bytes", title, createUbGrid(type, rows, step.after, null, getMarks, origin), more);
}

function showFindings() {
  const item = (finding) => {
    const where = [formatLocation(finding), finding.core != null && `core ${finding.core}`, finding.count > 1 && formatCount(finding.count, "time")];
    const title = h("span", h("b", finding.code), " ", h("small", where.filter(Boolean).join(" · ")));
    return h(`button.finding.${finding.severity}`, { click: () => openFinding(finding) }, title, h("span", finding.message), !finding.steps.length && h("span.help", finding.remark));
  };
  replaceContent(getElement("findings"), h("details", { open: "" }, h("summary", formatCount(data.findings.length, "finding")), data.findings.map(item))).hidden = !data.findings.length;
}

/** Cycle through the findings in step order, then through those with no step. */
function openNextFinding() {
  const getOrder = (finding) => finding.steps[0] ?? STEP_COUNT + data.findings.indexOf(finding);
  const ordered = data.findings.toSorted((one, other) => getOrder(one) - getOrder(other)), current = view.finding ? getOrder(view.finding) : view.step;
  if (ordered.length) openFinding(ordered.find((each) => getOrder(each) > current) ?? ordered[0]);
}
