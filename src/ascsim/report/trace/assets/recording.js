// The recording, as serialization.py packs it. The scripts are one module, in the order that page.html gives.

const getEmbeddedText = (id) => document.getElementById(id).textContent;
const data = JSON.parse(getEmbeddedText("data"));
const { TraceEvent, SyncOperation, BankConflict, Pipe, ...CONSTANTS } = data.constants;
const VL = 256, BLOCK = 32, POOL_ENTRY_BYTES = BLOCK + 4;

function decodeBase64(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  return bytes;
}

async function unpackTables() {
  const stream = new Blob([decodeBase64(getEmbeddedText("columns"))]).stream().pipeThrough(new DecompressionStream("deflate"));
  const words = new Uint32Array(await new Response(stream).arrayBuffer()), tables = {};
  let start = 0;
  for (const [table, name, length] of data.columns) {
    const column = words.subarray(start, (start += length));
    for (let n = 1; n < length; n++) column[n] += column[n - 1];
    (tables[table] ??= {})[name] = column;
  }
  return tables;
}

const { steps, events, cells } = await unpackTables();
const pool = document.getElementById("pool").firstChild;
const pooledBlocks = new Map([[0xffffffff, { bytes: new Uint8Array(BLOCK), undefined: 0 }]]);

/** Return a pool entry: 32 bytes, and one undefined bit per byte. */
function getPoolEntry(index) {
  if (!pooledBlocks.has(index)) {
    const characters = (POOL_ENTRY_BYTES / 3) * 4, entry = decodeBase64(pool.substringData(index * characters, characters));
    pooledBlocks.set(index, { bytes: entry.subarray(0, BLOCK), undefined: new DataView(entry.buffer).getUint32(BLOCK, true) });
  }
  return pooledBlocks.get(index);
}

const range = (length) => Array.from({ length }, (_, n) => n);
const getBit = (bytes, n) => (bytes[n >> 3] >> (n & 7)) & 1;

/** Binary search: return the first index below `length` for which the monotonic `predicate` is true. */
function findFirstIndex(length, predicate) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    predicate(middle) ? (high = middle) : (low = middle + 1);
  }
  return low;
}

const getTrack = (step) => data.tracks[findFirstIndex(data.tracks.length, (n) => data.tracks[n].end > step)];
const getCall = (step) => data.calls[steps.call[step]];

function getEvents(step) {
  const begin = steps.events[step], end = steps.events[step + 1] ?? events.event.length;
  return range(end - begin).map((offset) => {
    const event = Object.fromEntries(Object.entries(events).map(([name, column]) => [name, column[begin + offset]]));
    return { ...event, stride: event.stride | 0, ub: event.low | 0, address: event.high * 2 ** 32 + event.low };
  });
}

const UNINITIALIZED_BLOCK = { bytes: new Uint8Array(BLOCK).fill(CONSTANTS.UNINITIALIZED_BYTE), undefined: data.isChecked ? 0xffffffff : 0 };

/** The machine state immediately before or after a step. */
class Snapshot {
  constructor(step, isAfter) {
    this.track = getTrack(step);
    this.time = 2 * step + isAfter;
  }

  readCell(key) {
    const isLater = (n) => cells.key[n] > key || (cells.key[n] === key && cells.time[n] > this.time);
    const n = findFirstIndex(cells.key.length, isLater) - 1;
    return cells.key[n] === key && cells.time[n] >= 2 * this.track.begin ? getPoolEntry(cells.pooled[n]) : null;
  }

  #readCells(keys) {
    const value = { bytes: new Uint8Array(keys.length * BLOCK), undefined: new Uint8Array(keys.length * BLOCK) };
    keys.forEach((key, n) => {
      const block = this.readCell(key) ?? UNINITIALIZED_BLOCK;
      value.bytes.set(block.bytes, n * BLOCK);
      for (let byte = 0; byte < BLOCK; byte++) value.undefined[n * BLOCK + byte] = (block.undefined >>> byte) & 1;
    });
    return value;
  }

  /** Return the bytes and undefined flags of whole UB blocks. */
  readUb(address, size) {
    return this.#readCells(range(size / BLOCK).map((n) => address / BLOCK + n));
  }

  readRegister(address, parts = 1) {
    const offsets = range(parts).flatMap((part) => range(VL / BLOCK).map((n) => part * CONSTANTS.REGISTER_SLOT + n * BLOCK));
    return this.#readCells(offsets.map((offset) => ((address + offset) | CONSTANTS.REGISTER_CELLS) >>> 0));
  }

  readMask(address) {
    const [flags, undefinedFlags] = [0, BLOCK].map((offset) => this.readCell(((address + offset) | CONSTANTS.REGISTER_CELLS) >>> 0));
    return { flags: flags.bytes, undefined: undefinedFlags?.bytes ?? new Uint8Array(BLOCK) };
  }

  get buffers() {
    if (!this.cachedBuffers) {
      const tags = range(CONSTANTS.TAG_COUNT).slice(CONSTANTS.FIRST_TAG), all = tags.map((tag) => this.#readBuffer(tag)).filter((each) => each?.size);
      this.cachedBuffers = all.sort((one, other) => one.begin - other.begin || other.size - one.size);
      for (const duplicates of Map.groupBy(this.cachedBuffers, (buffer) => buffer.name).values()) {
        if (duplicates.length > 1) duplicates.forEach((buffer, n) => (buffer.name += `#${n}`));
      }
    }
    return this.cachedBuffers;
  }

  #readBuffer(tag) {
    const cell = this.readCell(CONSTANTS.BUFFER_CELLS + tag);
    if (!cell) return null;
    const [begin, size, isFree, site] = Array.from(new BigUint64Array(cell.bytes.buffer, 0, 4), Number);
    const declaration = data.declarations[site];
    const name = this.track.bufferNames[tag] || data.names[this.track.launch].ub[`${site} ${begin}`] || declaration.name || `line ${declaration.line}`;
    return { tag, begin, size, end: begin + size, isFree, name, declaration };
  }

  /** Return the buffer that a pointer is derived from, or else the buffer that contains its address. */
  findPointerBuffer(event) {
    const tag = ((event.high + (event.ub < 0)) >> 8) % CONSTANTS.TAG_COUNT;
    return this.buffers.find((each) => each.tag === tag) ?? this.findBufferAt(event.ub);
  }

  findBufferAt(address) {
    return this.buffers.findLast((each) => each.begin <= address && address < each.end);
  }
}

/** One recorded instruction, with its operands and events. */
class Step {
  constructor(index) {
    this.index = index;
    this.call = getCall(index);
    this.track = getTrack(index);
    this.events = getEvents(index);
    this.before = new Snapshot(index, false);
    this.after = new Snapshot(index, true);
    const find = (kind, index) => this.getEvents(kind).find((event) => event.detail === index);
    this.operands = this.call.operands
      .map((operand, n) => ({ ...operand, given: find(TraceEvent.OPERAND, n), result: find(TraceEvent.RESULT, n) }))
      .filter((operand) => operand.given);
    this.hasEnded = !(this.track.isTruncated && index === this.track.end - 1);
    this.returned = find(TraceEvent.RESULT, CONSTANTS.RETURN_OPERAND_INDEX);
  }

  getEvents(...kinds) {
    return this.events.filter((event) => kinds.includes(event.event));
  }
}
