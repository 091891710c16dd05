// The view's state in the URL fragment, so that links, reloads and the browser's history restore it.

const ADDRESS_DELAY_MS = 200;

function formatAddress() {
  const { track, buffer, finding } = view;
  const position = finding ? { finding: data.findings.indexOf(finding) + 1 } : { launch: track.launch > 1 && track.launch, core: track.core, step: view.step - track.begin + 1 };
  const inspected = buffer && { buffer: buffer.tag, type: view.bufferType, address: view.bufferAddress };
  const fields = { hex: view.hex && 1, theme: document.documentElement.style.colorScheme, ...inspected, ...position };
  return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value || value === 0))}`;
}

function writeAddress() {
  clearTimeout(view.timer);
  if (view.track || view.finding) history.replaceState(null, "", formatAddress());
}

/** Browsers limit the rate of history updates, so stepping defers them. */
function scheduleAddressUpdate() {
  clearTimeout(view.timer);
  view.timer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

/** Run `navigate` as a new history entry, so that Back returns to the current view. */
function pushHistory(navigate) {
  writeAddress();
  navigate();
  if (formatAddress() !== location.hash) history.pushState(null, "", formatAddress());
}

function jumpToStep(index) {
  pushHistory(() => showStep(index));
  getElement("step").scrollTop = 0;
}

/** Restore the view from the fragment. Return false if it names neither a step nor a finding. */
function restoreAddress() {
  const fields = new URLSearchParams(location.hash.slice(1)), getInteger = (name) => Number.parseInt(fields.get(name));
  setHex(fields.has("hex"));
  document.documentElement.style.colorScheme = ["light", "dark"].includes(fields.get("theme")) ? fields.get("theme") : "";
  const finding = data.findings[getInteger("finding") - 1];
  if (finding && !finding.steps.length) {
    clearTimeout(view.timer);
    showFindingWithoutStep(finding);
    return true;
  }
  const track = data.tracks.find((each) => each.launch === (getInteger("launch") || 1) && each.core === getInteger("core"));
  // A bare number counts the steps of all cores.
  const index = finding?.steps[0] ?? (track ? Math.min(track.begin + Math.max(getInteger("step") || 1, 1), track.end) : Number.parseInt(location.hash.slice(1))) - 1;
  if (!(index >= 0 && index < STEP_COUNT)) return false;
  enterTrack(getTrack(index));
  const buffer = [WHOLE_UB, ...new Snapshot(index, true).buffers].find((each) => each.tag === getInteger("buffer"));
  const bufferType = Object.hasOwn(data.types, fields.get("type")) ? fields.get("type") : null;
  if (buffer) Object.assign(view, { buffer, bufferType, bufferAddress: clampToBuffer(buffer, getInteger("address") || 0) });
  showStep(index);
  return true;
}
