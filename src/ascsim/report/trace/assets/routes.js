// The UB ranges that a step accesses, and the mapping between UB bytes and register bytes.

const PIPE_NAMES = Object.fromEntries(Object.entries(Pipe).map(([name, value]) => [value, name]));
const isWrite = (event) => Boolean(event.event === TraceEvent.GM_ROWS ? event.extra : event.detail & 1);
const getPipe = (event) => CONSTANTS.PIPE_BY_ACCESS_CLASS[event.detail];

/** Return the vector accesses, each with `addresses`: the UB address of each of its 256 bytes, or null. */
function getVectorAccesses(step) {
  return step.events.flatMap((event, n) => {
    if (event.event !== TraceEvent.BLOCKS && event.event !== TraceEvent.PIECES) return [];
    const activeBits = getPoolEntry(event.pooled).bytes, piece = event.event === TraceEvent.PIECES ? event.size : BLOCK;
    const offset = (lane) => {
      if (event.event === TraceEvent.BLOCKS) return lane * event.stride;
      return new Int32Array(getPoolEntry(step.events[n + 1 + (lane >> 3)].pooled).bytes.buffer, 0, 8)[lane & 7];
    };
    const addresses = range(VL).map((byte) => (getBit(activeBits, byte) ? event.ub + offset(Math.floor(byte / piece)) + (byte % piece) : null));
    return [{ ...event, addresses }];
  });
}

/** Return the contiguous UB ranges that a step accesses: `{begin, end, writes}`. */
function getUbRanges(step) {
  const runs = [];
  const add = (begin, size, writes) => {
    const last = runs.at(-1);
    last?.end === begin && last.writes === writes ? (last.end += size) : runs.push({ begin, end: begin + size, writes });
  };
  for (const access of getVectorAccesses(step)) {
    for (const address of access.addresses) if (address !== null) add(address, 1, isWrite(access));
  }
  for (const rows of step.getEvents(TraceEvent.UB_ROWS)) {
    for (let n = 0; n < rows.count; n++) add(rows.ub + n * rows.stride, rows.size, isWrite(rows));
  }
  return runs;
}

/** For each LAYOUT event, return the source index of each of its 256 bytes; -1 for a zero. */
function getLayouts(step) {
  return step.getEvents(TraceEvent.LAYOUT).map((event) => {
    const [width, ...sourceIndices] = data.layouts[event.address];
    return sourceIndices.flatMap((sourceIndex) => range(width).map((byte) => (sourceIndex < 0 ? -1 : sourceIndex * width + byte)));
  });
}

/** Return null unless the step is a load or a store. `addresses` has one entry per byte of its `registers`. */
function getRoutes(step) {
  const accesses = getVectorAccesses(step), writes = accesses.some(isWrite);
  const registers = step.operands.filter((each) => each.kind === "reg" && each.isWritten !== writes && each.name !== "index");
  if (!accesses.length || !registers.length) return null;
  const layouts = getLayouts(step), inMemory = accesses.flatMap((access) => access.addresses);
  const addresses = Array(registers.reduce((total, each) => total + each.parts * VL, 0)).fill(null);
  const pointer = step.operands.find((each) => each.kind === "ub");
  if (writes && step.operands.some((each) => each.type.startsWith("Unalign"))) {
    // An unaligned store first writes the bytes that the previous one buffered, and buffers its own tail.
    const written = new Set(inMemory), inOrder = layouts.length ? layouts.flat() : range(addresses.length);
    inOrder.forEach((byte, n) => (addresses[byte] = written.has(pointer.given.ub + n) ? pointer.given.ub + n : null));
  } else if (writes) {
    (layouts.length ? layouts.flat() : range(addresses.length)).forEach((byte, n) => byte >= 0 && (addresses[byte] = inMemory[n] ?? null));
  } else {
    (layouts.length ? layouts.flat() : range(addresses.length)).forEach((sourceIndex, byte) => (addresses[byte] = inMemory[sourceIndex] ?? null));
  }
  const blocks = [...new Set(inMemory.filter((each) => each !== null).map((each) => Math.floor(each / BLOCK)))].sort((a, b) => a - b);
  const hues = new Map(blocks.map((block, n) => [block, (215 + n * 47) % 360]));
  return { registers, addresses, writes, blocks, getHue: (address) => hues.get(Math.floor(address / BLOCK)) };
}

/** Return the UB addresses of the bytes of one register. */
function getRegisterAddresses(routes, operand) {
  const position = routes?.registers.indexOf(operand) ?? -1;
  if (position < 0) return null;
  const start = routes.registers.slice(0, position).reduce((total, each) => total + each.parts * VL, 0);
  return routes.addresses.slice(start, start + operand.parts * VL);
}

/** Draw a ribbon for each contiguous byte range, between UB above and the registers below. */
function createRouteDiagram(step, routes, width) {
  const BAR = 18, TOP = 14, BOTTOM = 84, GAP = 12, MAX_SCALED_GAP = 2;
  // Short gaps between the blocks are drawn to scale, and a long one as a break.
  const slots = new Map();
  let used = 0;
  routes.blocks.forEach((block, n) => {
    const gap = n ? block - routes.blocks[n - 1] - 1 : 0;
    used += gap > MAX_SCALED_GAP ? 0.5 : gap;
    slots.set(block, used++);
  });
  const scale = Math.min((width - GAP * (routes.registers.length - 1)) / routes.addresses.length, 3.5);
  const blockWidth = Math.min(width / Math.max(used, 1), scale * BLOCK);
  const getUbX = (address) => (slots.get(Math.floor(address / BLOCK)) + (((address % BLOCK) + BLOCK) % BLOCK) / BLOCK) * blockWidth;
  const shapes = [];
  let lastLabel = -Infinity;
  for (const [block, slot] of slots) {
    const x = slot * blockWidth, address = block * BLOCK, title = svg("title", `UB ${formatNumber(address)}, bank ${block & 15}`);
    shapes.push(svg("rect.block.tinted", { x, y: TOP, width: blockWidth - 1, height: BAR, rx: 2, style: `--hue:${routes.getHue(address)}` }, title));
    if (blockWidth > 18) shapes.push(svg("text.inside", { x: x + blockWidth / 2, y: TOP + 13 }, `${blockWidth > 56 ? "bank " : ""}${block & 15}`));
    if (x - lastLabel > 110 && x < width - 60) shapes.push(svg("text", { x: (lastLabel = x), y: TOP - 4 }, formatUbAddress(address, step.after.findBufferAt(address))));
  }
  let left = 0;
  for (const register of routes.registers) {
    const addresses = getRegisterAddresses(routes, register);
    shapes.push(svg("rect.register", { x: left, y: BOTTOM, width: addresses.length * scale, height: BAR, rx: 2 }));
    for (let begin = 0, end = 1; begin < addresses.length; begin = end++) {
      if (addresses[begin] === null) continue;
      while (addresses[end] === addresses[end - 1] + 1 && addresses[end] % BLOCK) end++;
      const x0 = getUbX(addresses[begin]), x1 = x0 + ((end - begin) / BLOCK) * blockWidth, y0 = TOP + BAR, middle = (y0 + BOTTOM) / 2;
      const x2 = left + begin * scale, x3 = left + end * scale;
      const d = `M${x0},${y0} C${x0},${middle} ${x2},${middle} ${x2},${BOTTOM} v${BAR} H${x3} v${-BAR} C${x3},${middle} ${x1},${middle} ${x1},${y0}z`;
      const link = { "data-ub": addresses[begin], "data-size": end - begin };
      shapes.push(svg("path.ribbon", { d, style: `--hue:${routes.getHue(addresses[begin])}` }, link));
    }
    shapes.push(svg("text.name", { x: left + 4, y: BOTTOM + 13 }, register.label || register.name));
    left += addresses.length * scale + GAP;
  }
  return svg("svg.routes", { width, height: BOTTOM + BAR + 1, role: "img", "aria-label": "Bytes of UB and their lanes" }, shapes);
}
