// The UB map and the buffer inspector.

const INSPECTED_ROWS = 32;
const WHOLE_UB = { tag: 0, begin: 0, end: CONSTANTS.UB_BYTES, size: CONSTANTS.UB_BYTES, name: "UB" };
const UB_ACCESSED_END = ((cells.key[findFirstIndex(cells.key.length, (n) => cells.key[n] >= CONSTANTS.BUFFER_CELLS) - 1] ?? 0) + 1) * BLOCK;
const SELECTABLE_TYPES = ["float", "half", "bfloat16_t", "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"];

/** Return the element type of the nearest step that accesses `buffer` through a typed pointer. */
function inferBufferType(buffer, step) {
  const visited = new Set();
  for (let distance = 0; buffer && distance < MAX_SEARCH_STEPS; distance++) {
    for (const index of [step.index + distance, step.index - distance]) {
      if (index < step.track.begin || index >= step.track.end || visited.has(steps.call[index])) continue;
      visited.add(steps.call[index]);
      const isInside = (each) => each.given.ub >= buffer.begin && each.given.ub < buffer.end;
      const pointer = new Step(index).operands.find((each) => UB_POINTERS.includes(each.kind) && each.type !== "void" && isInside(each));
      if (pointer) return pointer.type;
    }
  }
  return buffer?.declaration?.type ?? "uint8_t";
}

const clampToBuffer = (buffer, address) => Math.min(Math.max(address, buffer.begin), buffer.end - 1);

function inspectBuffer(buffer, type, address) {
  const isOpen = !type && view.buffer?.tag === buffer.tag;
  if (address != null) address = clampToBuffer(buffer ?? WHOLE_UB, address);
  Object.assign(view, { buffer: isOpen ? null : (buffer ?? WHOLE_UB), bufferType: type, bufferAddress: address ?? buffer.begin });
  showStep(view.step);
  writeAddress();
  getElement("step").scrollTop = 0;
}

function createBufferInspector(step) {
  const { buffer } = view, type = (view.bufferType ??= inferBufferType(buffer, step)), size = data.types[type].size;
  const rowBytes = size * getColumnCount(size), pageBytes = INSPECTED_ROWS * rowBytes;
  const first = buffer.begin + Math.floor((view.bufferAddress - buffer.begin) / rowBytes) * rowBytes, reported = getReportedRanges(step);
  const rows = range(INSPECTED_ROWS).map((n) => first + n * rowBytes).filter((row) => row < buffer.end);
  // A button with `disabled` could not keep the keyboard focus.
  const createPageButton = (text, label, address, isDisabled) => h("button", { "aria-label": label, "aria-disabled": String(isDisabled), click: () => isDisabled || inspectBuffer(buffer, type, address) }, text);
  const goToOffset = ({ key, target }) => {
    const offset = Number(target.value.replaceAll(",", ""));
    if (key === "Enter" && Number.isInteger(offset)) inspectBuffer(buffer, type, buffer.begin + offset);
  };
  const types = [...new Set([type, ...SELECTABLE_TYPES])].map((name) => h("option", { selected: name === type }, name));
  const controls = [
    h("select", { "aria-label": "Element type", change: (event) => inspectBuffer(buffer, event.target.value, first) }, types),
    h("input", { type: "text", size: 8, placeholder: "byte offset", "aria-label": "Go to byte offset", keydown: goToOffset }),
    createPageButton("↑", "Previous rows", first - pageBytes, first === buffer.begin), createPageButton("↓", "Next rows", first + pageBytes, first + pageBytes >= buffer.end),
    h("button", { "aria-label": "Close", click: () => inspectBuffer(buffer) }, "✕"),
  ];
  const grid = createUbGrid(type, rows, step.after, step.before, (address) => ({ isIdle: address >= buffer.end, isReported: isReported(reported, address, size) }), buffer.begin);
  const title = h("h3", h("code", buffer.name), h("small", `${formatCount(buffer.size, "byte")} at UB ${formatNumber(buffer.begin)} · by byte offset`), h("span.controls", controls));
  return h("div.panel.inspector", { "data-name": buffer.name }, title, grid);
}

/** Return the UB regions to draw: the buffers, and the accessed range outside them. */
function getRegions(step, runs) {
  const { buffers } = step.after, list = buffers.map((each) => ({ ...each }));
  const unowned = runs.filter((run) => !buffers.some((each) => each.begin <= run.begin && run.end <= each.end + BLOCK - 1));
  if (buffers.length && !unowned.length) return list;
  const top = Math.max(0, ...buffers.map((each) => each.end)), highestEnd = unowned.reduce((maximum, run) => Math.max(maximum, run.end), buffers.length ? 0 : UB_ACCESSED_END);
  const end = Math.min(Math.ceil(highestEnd / 1024) * 1024, CONSTANTS.UB_BYTES), begin = Math.ceil(top / BLOCK) * BLOCK;
  return end > begin ? [...list, { ...WHOLE_UB, begin, end, size: end - begin, name: buffers.length ? "no buffer" : "UB" }] : list;
}

function createRegionBar(region, step, runs) {
  const toPercent = (address) => `${(100 * (Math.min(Math.max(address, region.begin), region.end) - region.begin)) / region.size}%`;
  const createSegment = (kind, begin, end) => h(`i.${kind}`, { style: `left:${toPercent(begin)};right:calc(100% - ${toPercent(end)})` });
  const defined = [];
  for (let address = region.begin; address < region.end; address += BLOCK) {
    const cell = step.after.readCell(Math.floor(address / BLOCK));
    if (!cell || cell.undefined === 0xffffffff) continue;
    defined.at(-1)?.[1] === address ? (defined.at(-1)[1] += BLOCK) : defined.push([address, address + BLOCK]);
  }
  const touched = runs.filter((run) => run.begin < region.end && region.begin < run.end).slice(0, 1024);
  const reported = getReportedRanges(step).filter((each) => isReported([each], region.begin, region.size));
  const where = region.declaration?.line ? `, declared at line ${region.declaration.line}` : "";
  const title = `${region.name}: UB ${formatNumber(region.begin)} to ${formatNumber(region.end - 1)}${where}${region.isFree ? "; free" : ""}`;
  return h(
    `button.buffer.${region.isFree ? "free" : ""}.${view.buffer?.tag === region.tag ? "open" : ""}`,
    { title, style: `flex-grow:${Math.sqrt(region.size)}`, click: () => inspectBuffer(region) },
    h("span.bar", defined.map((each) => createSegment("defined", ...each)), touched.map((run) => createSegment(run.writes ? "write" : "read", run.begin, run.end)), reported.map((each) => createSegment("reported", each.begin, each.end))),
    h("span.label", h("code", region.name), ` ${formatNumber(region.size)} B at ${formatNumber(region.begin)}`),
  );
}

function showMemory(step) {
  const runs = getUbRanges(step), createKey = (kind, text) => [h(`i.key.${kind}`), text];
  const legend = h("span.legend", createKey("read", "read"), createKey("write", "written"), createKey("defined", "holds data"), createKey("empty", data.isChecked ? "undefined" : "untouched"));
  const bars = getRegions(step, runs).map((region) => createRegionBar(region, step, runs));
  const [summary, content] = getElement("memory").children;
  replaceContent(summary, h("h4", "UB", h("small", `this core uses at maximum ${formatCount(step.track.peak, "byte")}`), legend));
  replaceContent(content, h("div.buffers", bars));
}
