// Formatting of values and addresses.

const LANE_DIGITS = 6;

function decodeHalf(bits) {
  const exponent = (bits >> 10) & 31, fraction = bits & 1023, sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

function formatFloat(value, digits) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value < 0 ? "-inf" : "inf";
  if (value === 0) return Object.is(value, -0) ? "-0" : "0";
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e7) return String(value);
  // Rounding to `digits` would show a large value with a fraction as an integer.
  if (size >= 100 && size < 1e5 && digits < LANE_DIGITS) return Number.isInteger(Number(value.toPrecision(LANE_DIGITS))) ? value.toFixed(1) : String(Number(value.toPrecision(LANE_DIGITS)));
  if (size >= 0.01 && size < 1e5) return String(Number(value.toPrecision(size < 0.1 ? digits - 1 : digits)));
  return value.toExponential(digits - 3).replace(/\.?0*e\+?/, "e");
}

function formatHex(bytes, offset, size) {
  return Array.from(bytes.slice(offset, offset + size), (byte) => byte.toString(16).padStart(2, "0")).reverse().join("");
}

/** Format one element. The default `digits` keeps a float short enough for a lane. */
function formatValue(typeName, bytes, offset = 0, digits = 4) {
  const type = data.types[typeName], memory = new DataView(bytes.buffer, bytes.byteOffset + offset, type.size);
  if (type.kind === "complex") {
    const [real, imaginary] = [0, 1].map((n) => formatValue(type.size === 8 ? "float" : "half", bytes, offset + (n * type.size) / 2, digits));
    return `${real}${imaginary.startsWith("-") ? "" : "+"}${imaginary}i`;
  }
  if (type.values) return formatFloat(Number(type.values[bytes[offset]].replace("inf", "Infinity")), digits);
  if (typeName === "half") return formatFloat(decodeHalf(memory.getUint16(0, true)), digits);
  if (typeName === "bfloat16_t") return formatFloat(new Float32Array(Uint32Array.of(memory.getUint16(0, true) << 16).buffer)[0], digits);
  if (type.kind === "float" && type.size > 1) return formatFloat(memory[`getFloat${8 * type.size}`](0, true), digits);
  if (!["signed", "unsigned", "bool"].includes(type.kind)) return `0x${formatHex(bytes, offset, type.size)}`;
  return String(memory[`get${type.size === 8 ? "Big" : ""}${type.kind === "signed" ? "Int" : "Uint"}${8 * type.size}`](0, true));
}

const getWordBytes = (event) => new Uint8Array(Uint32Array.of(event.low, event.high).buffer);
const formatOffset = (bytes) => (bytes ? ` ${bytes < 0 ? "−" : "+"} ${formatNumber(Math.abs(bytes))}` : "");

/** Format a UB address as a byte offset into `buffer`. */
function formatUbAddress(address, buffer) {
  return buffer ? `${buffer.name}${formatOffset(address - buffer.begin)}` : `UB ${formatNumber(address)}`;
}

function formatGmAddress(address, track) {
  const distance = (each) => Math.max(each.address - address, address - each.address - each.size + 1, 0) + each.freed / 2;
  const nearest = data.allocations[track.launch].reduce((best, each) => (best && distance(best) <= distance(each) ? best : each), null);
  if (!nearest || distance(nearest) > 2 ** 32) return `0x${address.toString(16)}`;
  // Several parameters can point into one allocation; the address belongs to the last that starts at or before it.
  const parameters = data.names[track.launch].gm, isInside = (start) => start >= nearest.address && start < nearest.address + nearest.size;
  const starts = Object.keys(parameters).map(Number).filter(isInside).sort((one, other) => one - other);
  const start = starts.findLast((each) => each <= address) ?? starts[0];
  if (start) return parameters[start] + formatOffset(address - start);
  const declaration = data.declarations[nearest.site], siblings = data.allocations[track.launch].filter((each) => each.site === nearest.site);
  const suffix = siblings.length > 1 ? `#${siblings.indexOf(nearest)}` : "";
  const name = nearest.name || (declaration.name || (declaration.line ? `GM of line ${declaration.line}` : "GM")) + suffix;
  return name + formatOffset(address - nearest.address);
}
