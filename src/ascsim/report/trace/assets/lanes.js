// Registers, masks and parts of UB as grids of lanes.

const CHARACTER_WIDTH = 5.9, INDEX_WIDTH = 42;
const getColumnCount = (size) => (size > 4 ? 8 : 16);

/** Create a grid of `lanes`, halving `columns` until the values fit. */
function createLaneGrid(columns, lanes, getLabel) {
  const laneWidth = Math.max(6, ...lanes.map((each) => each.textContent.length)) * CHARACTER_WIDTH + 6;
  while (columns > 4 && columns * laneWidth > view.width - INDEX_WIDTH) columns /= 2;
  const rows = range(Math.ceil(lanes.length / columns)).map((row) => [h("span.index", getLabel(row * columns)), lanes.slice(row * columns, (row + 1) * columns)]);
  return h("div.lanes", { style: `--columns:${columns}` }, rows);
}

/** Create one lane. `value` has bytes and undefined flags, `old` the previous value, `address` the UB address. */
function createLane(type, value, offset, { title, old, isMasked, address, hue, isIdle, isReported }) {
  const size = data.types[type].size, slice = (array) => array.subarray(offset, offset + size);
  const isUndefined = slice(value.undefined).includes(1), hex = formatHex(value.bytes, offset, size);
  const hasChanged = old && (formatHex(old.bytes, offset, size) !== hex || slice(old.undefined).includes(1) !== isUndefined);
  const states = { undefined: isUndefined, masked: isMasked, changed: hasChanged, tinted: hue != null, idle: isIdle, reported: isReported };
  const remarks = [isUndefined ? "undefined" : `${formatValue(type, value.bytes, offset, 9)} (0x${hex})`, isMasked && "masked off"];
  const details = { title: [title, ...remarks].filter(Boolean).join("\n"), style: hue != null && `--hue:${hue}` };
  const classes = Object.keys(states).filter((name) => states[name]).join(".");
  const text = isUndefined ? "?" : view.hex ? hex : formatValue(type, value.bytes, offset);
  return h(`span.lane.${classes}`, details, { "data-ub": address, "data-size": size }, text);
}

/** A pair keeps the low halves of its elements in one register and the high halves in the other. */
function toLaneOrder(array, operand) {
  if (operand.parts === 1) return array;
  const half = data.types[operand.type].size / 2;
  return array.map((_, n) => array[(Math.floor(n / half) % 2) * VL + Math.floor(n / (2 * half)) * half + (n % half)]);
}

/** Create the grid of a register. `isActive` takes the index of a mask bit. */
function createRegisterGrid(operand, snapshot, { earlier, isActive, routes } = {}) {
  const read = (source) => {
    const value = source.readRegister(operand.given.low, operand.parts);
    return { bytes: toLaneOrder(value.bytes, operand), undefined: toLaneOrder(value.undefined, operand) };
  };
  const size = data.types[operand.type].size, value = read(snapshot), old = earlier && read(earlier);
  const routed = getRegisterAddresses(routes, operand), addresses = routed && toLaneOrder(routed, operand);
  const lanes = range(value.bytes.length / size).map((n) => {
    const address = addresses?.slice(n * size, (n + 1) * size).find((each) => each !== null);
    const routeText = address == null ? "" : `, ${routes.writes ? "to" : "from"} ${formatUbAddress(address, snapshot.findBufferAt(address))}`;
    const isMasked = isActive && !isActive((n * size) / operand.parts), hue = address == null ? null : routes.getHue(address);
    return createLane(operand.type, value, n * size, { title: `lane ${n}${routeText}`, old, isMasked, address, hue });
  });
  return createLaneGrid(getColumnCount(size), lanes, String);
}

/** Without `knownLanes`, show the widest lanes that cover all set mask bits. */
function createMaskStrip(mask, knownLanes) {
  const coversSetBits = (count) => range(VL).every((n) => n % (VL / count) === 0 || !getBit(mask.flags, n));
  const count = knownLanes || [64, 128, 256].find(coversSetBits), flags = range(count).map((n) => (n * VL) / count);
  const getState = (flag) => (getBit(mask.undefined, flag) ? "undefined" : getBit(mask.flags, flag) ? "on" : "off");
  const strip = h("div.mask", flags.map((flag, n) => h(`i.${getState(flag)}`, { title: `lane ${n}: ${getState(flag)}` })));
  return { strip, summary: `${flags.filter((flag) => getState(flag) === "on").length} of ${count} lanes` };
}

/** Create a grid of the UB rows at the addresses `rows`. `getMarks` returns the lane options for an address. */
function createUbGrid(type, rows, snapshot, earlier, getMarks, origin = 0) {
  const size = data.types[type].size, columns = getColumnCount(size), rowBytes = Math.max(columns * size, BLOCK);
  const lanes = rows.flatMap((row) => {
    const start = row - (row % BLOCK), value = snapshot.readUb(start, rowBytes), old = earlier?.readUb(start, rowBytes);
    return range(columns).map((n) => {
      const address = row + n * size, title = `UB ${formatNumber(address)}: ${formatUbAddress(address, snapshot.findBufferAt(address))}`;
      return createLane(type, value, address - start, { title, old, address, ...getMarks(address, size) });
    });
  });
  return createLaneGrid(columns, lanes, (n) => formatNumber(rows[Math.floor(n / columns)] + (n % columns) * size - origin));
}

/** On hover over a lane or a ribbon, highlight all elements that represent the same bytes. */
function linkOnHover(container) {
  const getByteRange = (element) => [Number(element.dataset.ub), Number(element.dataset.ub) + Number(element.dataset.size)];
  container.addEventListener("mouseover", (event) => {
    const [begin, end] = event.target.dataset.ub ? getByteRange(event.target) : [0, 0];
    for (const element of container.querySelectorAll("[data-ub]")) {
      const [from, to] = getByteRange(element);
      element.classList.toggle("linked", from < end && begin < to);
    }
  });
}
