// The current step: its operands, its effects, and the other registers of its VF.

const MAX_UB_ROWS = 8, MAX_ROUTED_ROWS = 64, MAX_UB_PANELS = 6, MAX_SEARCH_STEPS = 400;
const UB_POINTERS = ["ub", "tensor"], GM_POINTERS = ["gm", "gmtensor"];

function formatOperand(operand, event, step) {
  if (UB_POINTERS.includes(operand.kind)) return formatUbAddress(event.ub, step.after.findPointerBuffer(event));
  if (GM_POINTERS.includes(operand.kind)) return formatGmAddress(event.address, step.track);
  if (operand.members) return operand.members[event.low] ?? String(event.low | 0);
  if (operand.fields) {
    const { bytes } = getPoolEntry(event.pooled);
    return `{${operand.fields.map(([name, type, offset]) => `${name} ${formatValue(type, bytes, offset)}`).join(", ")}}`;
  }
  return ["value", "scalar"].includes(operand.kind) ? formatValue(operand.type, getWordBytes(event), 0, 8) : null;
}

function createOperandChips(step) {
  const { returns } = step.call;
  const returned = returns && step.returned ? [{ ...returns, given: step.returned }] : [];
  return [...step.operands, ...returned].map((operand) => {
    const [given, result] = [operand.given, operand.result].map((event) => event && formatOperand(operand, event, step));
    return given && h("span.chip", { title: operand.label }, h("small", operand.name), given, result && result !== given && [" → ", h("b", result)]);
  });
}

function formatTransfer(events, target) {
  const [first] = events, bytes = events.reduce((sum, each) => sum + each.size * each.count, 0);
  const rows = events.length === 1 && first.count > 1 ? ` (${formatCount(first.count, "row")} of ${formatNumber(first.size)}, ${formatNumber(first.stride)} apart)` : "";
  return `${PIPE_NAMES[getPipe(first)]} ${isWrite(first) ? "writes" : "reads"} ${formatCount(bytes, "byte")} at ${target}${rows}`;
}

const formatConflicts = (kind, count) => formatCount(count, `${kind.toLowerCase().replace("_", "/")} bank conflict`);

function createFactBadges(step) {
  const groupEvents = (kind, key) => [...Map.groupBy(step.getEvents(kind), (event) => `${isWrite(event)} ${key(event)}`).values()];
  const transfers = [
    ...groupEvents(TraceEvent.GM_ROWS, () => "").map((each) => [each, formatGmAddress(each[0].address, step.track)]),
    ...groupEvents(TraceEvent.UB_ROWS, (event) => event.high).map((each) => [each, formatUbAddress(each[0].ub, step.after.findPointerBuffer(each[0]))]),
  ].sort(([[one]], [[other]]) => isWrite(one) - isWrite(other));
  const [lanes] = step.getEvents(TraceEvent.LANES);
  const countConflicts = (kind) => step.getEvents(TraceEvent.CONFLICT).reduce((sum, each) => sum + (each.detail === BankConflict[kind]) * each.count, 0);
  return [
    lanes && h(`span.fact.${lanes.size < lanes.count ? "partial" : ""}`, `${formatNumber(lanes.size)} of ${formatCount(lanes.count, "lane")} active`),
    transfers.map(([events, target]) => h("span.fact", formatTransfer(events, target))),
    step.getEvents(TraceEvent.SYNC).map((event) => h("span.fact", formatSync(event))),
    Object.keys(BankConflict).filter(countConflicts).map((kind) => h("span.fact.conflict", formatConflicts(kind, countConflicts(kind)))),
  ];
}

function createPanel(name, role, remark, content) {
  return h("div.panel", { "data-name": name }, h("h3", h("code", name), role && h(`span.role.${role}`, role), h("small", remark)), content);
}

function createRegisterPanel(operand, step, role, routes) {
  const snapshot = role === "read" ? step.before : step.after, name = operand.label || operand.name;
  const parameterPrefix = role && name !== operand.name ? `${operand.name} · ` : "";
  if (operand.kind === "mask") {
    const { strip, summary } = createMaskStrip(snapshot.readMask(operand.given.low), operand.lanes);
    return createPanel(name, role, parameterPrefix + summary, strip);
  }
  const governing = role && step.operands[step.call.mask], width = VL / step.call.maskLanes;
  const flags = governing && step.before.readMask(governing.given.low).flags;
  const isActive = flags && ((flag) => getBit(flags, flag - (flag % width)));
  const isKept = role === "written" && !routes && step.operands.some((each) => each !== operand && each.given.low === operand.given.low);
  const lanes = (operand.parts * VL) / data.types[operand.type].size;
  return createPanel(name, role, `${parameterPrefix}${operand.type} × ${lanes}`, createRegisterGrid(operand, snapshot, { earlier: isKept && step.before, isActive, routes }));
}

const getRegisters = (step) => step.operands.filter((each) => ["reg", "mask"].includes(each.kind)).map((each) => Object.assign(each, { lanes: step.call.maskLanes }));

/** Return the element type with which `step` accesses `buffer`. */
function getAccessType(step, buffer) {
  const pointers = step.operands.filter((each) => UB_POINTERS.includes(each.kind) && each.type !== "void");
  const matching = pointers.find((each) => step.after.findPointerBuffer(each.given)?.tag === buffer?.tag) ?? pointers[0];
  return matching?.type ?? inferBufferType(buffer, step);
}

function createUbPanels(step, writes, routes) {
  const inside = getUbRanges(step).filter((run) => run.writes === writes && run.end > 0 && run.begin < CONSTANTS.UB_BYTES);
  const byBuffer = Map.groupBy(inside, (run) => step.after.findBufferAt(run.begin));
  return [...byBuffer].slice(0, MAX_UB_PANELS).map(([buffer, runs]) => {
    const type = getAccessType(step, buffer), size = data.types[type].size, rowBytes = size * getColumnCount(size), origin = buffer?.begin ?? 0;
    const rows = new Set();
    for (const run of runs) {
      const first = origin + Math.floor((Math.max(run.begin, 0) - origin) / rowBytes) * rowBytes;
      for (let row = first; row < Math.min(run.end, CONSTANTS.UB_BYTES); row += rowBytes) rows.add(row);
    }
    const visibleRows = [...rows].sort((a, b) => a - b).slice(0, routes ? MAX_ROUTED_ROWS : MAX_UB_ROWS);
    const getMarks = (address, bytes) => {
      const isTouched = runs.some((run) => run.begin < address + bytes && address < run.end);
      return { isIdle: !isTouched, hue: isTouched ? routes?.getHue(address) : null };
    };
    const grid = createUbGrid(type, visibleRows, writes ? step.after : step.before, null, getMarks, origin);
    const more = rows.size > visibleRows.length && h("button.link", { click: () => inspectBuffer(buffer, type, visibleRows.at(-1)) }, `${formatCount(rows.size - visibleRows.length, "more row")}…`);
    return createPanel(buffer?.name ?? "UB", writes ? "written" : "read", `UB · ${type} · by byte offset`, [grid, more]);
  });
}

/** Create panels for the current values of the registers that earlier steps of the same VF used. */
function createOtherRegisterPanels(step) {
  const seen = new Set(getRegisters(step).map((each) => each.given.low)), panels = [], vf = steps.vf[step.index];
  const calls = new Set(), stop = Math.max(step.track.begin, step.index - MAX_SEARCH_STEPS);
  for (let index = step.index - 1; vf && index >= stop && steps.vf[index] === vf; index--) {
    if (calls.has(steps.call[index])) continue;
    calls.add(steps.call[index]);
    for (const operand of getRegisters(new Step(index))) {
      if (!seen.has(operand.given.low)) panels.push(createRegisterPanel(operand, step, null));
      seen.add(operand.given.low);
    }
  }
  return panels.sort((one, other) => one.dataset.name.localeCompare(other.dataset.name));
}

function showInstruction(step) {
  const container = getElement("step");
  view.width = container.clientWidth - 32;
  const { call } = step, routes = step.hasEnded ? getRoutes(step) : null, registers = getRegisters(step), others = createOtherRegisterPanels(step);
  const createPanels = (role) => registers.filter((each) => each.isWritten === (role === "written")).map((each) => createRegisterPanel(each, step, role, routes));
  const blockedText = getBlockedText(step), focusedLabel = container.contains(document.activeElement) && document.activeElement.ariaLabel;
  const results = step.hasEnded ? [createPanels("written"), createUbPanels(step, true, routes)] : !blockedText && h("p.stopped", "The core stopped inside this instruction.");
  replaceContent(
    container,
    h("div.head", h("h2", call.name), call.modes.map((mode) => h("span.mode", mode)), h("span.where", call.function && `in ${call.function}`)),
    h("p.summary", call.summary.replaceAll("`", "")),
    blockedText && h("p.blocked", blockedText),
    getFindingsAt(step.index).map(createFindingBanner),
    h("div.chips", createOperandChips(step), createFactBadges(step)),
    view.buffer && createBufferInspector(step),
    getReportedRanges(step).map((reported) => createReportedPanel(step, reported)),
    routes && createRouteDiagram(step, routes, view.width),
    results, createPanels("read"), createUbPanels(step, false, routes),
    others.length > 0 && [h("h4", "Other registers of this VF"), others],
  );
  if (focusedLabel) [...container.querySelectorAll(".controls *")].find((each) => each.ariaLabel === focusedLabel)?.focus({ preventScroll: true });
}
