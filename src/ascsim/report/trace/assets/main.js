// Navigation and start-up.

const STEP_COUNT = steps.call.length, NEARBY_TRACKS = 200;

/** Select `track`. The selector lists only nearby tracks, since thousands of options render slowly. */
function enterTrack(track) {
  Object.assign(view, { track, buffer: null });
  const hasLaunches = data.tracks.at(-1).launch !== 1, first = Math.max(data.tracks.indexOf(track) - NEARBY_TRACKS, 0);
  const createOption = (each, n) => h("option", { value: first + n, selected: each === track }, hasLaunches && `launch ${each.launch}, `, `core ${each.core}`);
  replaceContent(getElement("track"), data.tracks.slice(first, first + 2 * NEARBY_TRACKS).map(createOption));
}

function showStep(index) {
  if (!STEP_COUNT) return;
  view.finding = null;
  document.body.classList.remove("no-step");
  view.step = Math.min(Math.max(index, 0), STEP_COUNT - 1);
  const step = new Step(view.step), { track } = step;
  if (track !== view.track) enterTrack(track);
  Object.assign(getElement("slider"), { min: track.begin, max: track.end - 1, value: view.step });
  getElement("position").value = `step ${formatNumber(view.step - track.begin + 1)} of ${formatNumber(track.end - track.begin)}`;
  const createMark = (finding, index) => h(`i.${finding.severity}`, { style: `left:${(100 * (index - track.begin)) / Math.max(track.end - track.begin - 1, 1)}%` });
  replaceContent(getElement("marks"), data.findings.map((finding) => finding.steps.filter((index) => getTrack(index) === track).map((index) => createMark(finding, index))));
  showSource(step.call);
  showInstruction(step);
  showMemory(step);
  showPipes(step);
  scheduleAddressUpdate();
}

function redraw() {
  if (!view.finding) showStep(view.step);
}

/** Go to the next or previous step that has inactive lanes. */
function showPartialMask(direction) {
  for (let index = view.step + direction; index >= 0 && index < STEP_COUNT; index += direction) {
    for (let n = steps.events[index]; n < (steps.events[index + 1] ?? events.event.length); n++) {
      if (events.event[n] === TraceEvent.LANES && events.size[n] < events.count[n]) return jumpToStep(index);
    }
  }
}

/** Go to the next or previous step at a source line. */
function showLine(file, line, direction, wraps) {
  for (let distance = 1; distance <= STEP_COUNT; distance++) {
    const moved = view.step + direction * distance, index = wraps ? moved % STEP_COUNT : moved;
    if (index < 0 || index >= STEP_COUNT) return;
    if (getCall(index).line === line && getCall(index).file === file) return wraps ? jumpToStep(index) : showStep(index);
  }
}

function stepOver(direction) {
  let index = view.step + direction;
  while (steps.vf[view.step] && steps.vf[index] === steps.vf[view.step] && getTrack(index) === view.track) index += direction;
  showStep(index);
}

function showTrack(index) {
  if (data.tracks[index]) jumpToStep(data.tracks[index].begin);
}

function setHex(isHex) {
  getElement("hex").setAttribute("aria-pressed", (view.hex = isHex));
}

function toggleHex() {
  setHex(!view.hex);
  redraw();
  writeAddress();
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  writeAddress();
}

const stepOnSameLine = (direction) => showLine(getCall(view.step).file, getCall(view.step).line, direction);
const KEYS = {
  ArrowLeft: (event) => (event.shiftKey ? stepOver(-1) : showStep(view.step - 1)),
  ArrowRight: (event) => (event.shiftKey ? stepOver(1) : showStep(view.step + 1)),
  ArrowUp: () => stepOnSameLine(-1),
  ArrowDown: () => stepOnSameLine(1),
  Home: () => jumpToStep(view.track.begin),
  End: () => jumpToStep(view.track.end - 1),
  "[": () => showTrack(data.tracks.indexOf(view.track) - 1),
  "]": () => showTrack(data.tracks.indexOf(view.track) + 1),
  f: openNextFinding,
  F: openNextFinding,
  m: () => showPartialMask(1),
  M: (event) => showPartialMask(event.shiftKey ? -1 : 1),
  x: toggleHex,
  X: toggleHex,
};

function formatNotice() {
  const conditions = data.conditions ? ` ${data.conditions}` : "", all = formatCount(data.executed, "instruction");
  const suggestion = "Choose another part with --trace-core, --trace-vf, --trace-line or --trace-skip.";
  return [
    !STEP_COUNT && `Nothing was recorded: no instruction ran${conditions}.`,
    STEP_COUNT && STEP_COUNT < data.executed && data.isFull && `The recording is capped: it has the first ${formatCount(STEP_COUNT, "step")}${conditions}, of ${all} in the run. ${suggestion}`,
    STEP_COUNT && !data.isFull && conditions && `Recorded: the ${formatCount(STEP_COUNT, "instruction")}${conditions}, of ${all} in the run.`,
    !data.isChecked && "Checks were off, so buffers and undefined bytes are not known.",
  ].filter(Boolean).join(" ");
}

function addNavigationListeners() {
  const buttons = { first: KEYS.Home, back: KEYS.ArrowLeft, forward: KEYS.ArrowRight, last: KEYS.End, hex: toggleHex };
  for (const [id, action] of Object.entries(buttons)) getElement(id).addEventListener("click", action);
  getElement("slider").addEventListener("input", (event) => showStep(Number(event.target.value)));
  getElement("track").addEventListener("change", (event) => showTrack(Number(event.target.value)));
  addEventListener("resize", redraw);
  addEventListener("keydown", (event) => {
    const isEditing = event.target.type === "text" || (event.target.tagName === "SELECT" && ["ArrowUp", "ArrowDown"].includes(event.key));
    if (!KEYS[event.key] || isEditing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key](event);
  });
  linkOnHover(getElement("step"));
}

function initializePage() {
  replaceContent(getElement("notice"), formatNotice()).hidden = !formatNotice();
  if (data.files.length) document.title = `${data.files[0].path.split("/").at(-1)} · ascsim trace`;
  getElement("theme").addEventListener("click", toggleTheme);
  showFindings();
  listenToDivider();
  addEventListener("hashchange", restoreAddress);
  if (STEP_COUNT) addNavigationListeners();
  if (!restoreAddress()) {
    const [finding] = data.findings;
    if (data.files.length && !STEP_COUNT) showSource({ file: 0 });
    showStep(finding?.steps[0] ?? finding?.lastStep ?? 0);
    if (finding && !finding.steps.length) showFindingWithoutStep(finding);
  }
  document.body.classList.add("ready");
}

initializePage();
