// The pipe timeline: each pipe's instructions in program order, and the flags, mutexes and queues between pipes.

const SHOWN_PIPES = [Pipe.MTE2, Pipe.V, Pipe.MTE3, Pipe.S];
const SIGNALS = [SyncOperation.SET, SyncOperation.UNLOCK, SyncOperation.HAND_OVER];
const timelines = new Map();

/** Return the key that a signal and its wait have in common. */
function getSyncKey(event) {
  const [pipe, other] = [PIPE_NAMES[event.size], PIPE_NAMES[event.count]];
  if (event.detail === SyncOperation.SET) return `${pipe}→${other} ${event.low}`;
  if (event.detail === SyncOperation.WAIT) return `${other}→${pipe} ${event.low}`;
  return `${[SyncOperation.LOCK, SyncOperation.UNLOCK].includes(event.detail) ? "mutex" : "slot"} ${event.low}`;
}

function formatSync(event) {
  const pipe = PIPE_NAMES[event.size], name = getSyncKey(event);
  return {
    [SyncOperation.SET]: `${pipe} sets flag ${name}`,
    [SyncOperation.WAIT]: `${pipe} waits for flag ${name}`,
    [SyncOperation.LOCK]: `${pipe} locks ${name}`,
    [SyncOperation.UNLOCK]: `${pipe} unlocks ${name}`,
    [SyncOperation.HAND_OVER]: `${pipe} hands the buffer on`,
    [SyncOperation.TAKE_OVER]: `${pipe} waits for the buffer`,
    [SyncOperation.BARRIER]: event.size === Pipe.ALL ? "all pipes wait for each other" : `${pipe} waits for its earlier work`,
  }[event.detail];
}

/** Return a column for each step outside VFs and for each whole VF, and the links between columns. */
function getTimeline(track) {
  if (timelines.has(track)) return timelines.get(track);
  const columns = [], links = [], open = new Map();
  for (let index = track.begin; index < track.end; index++) {
    const vf = steps.vf[index], last = columns.at(-1);
    if (vf && last?.vf === vf) {
      last.end++;
      continue;
    }
    const stepEvents = vf ? [] : getEvents(index), syncs = stepEvents.filter((event) => event.event === TraceEvent.SYNC);
    const access = stepEvents.find((event) => [TraceEvent.BLOCKS, TraceEvent.PIECES, TraceEvent.UB_ROWS, TraceEvent.GM_ROWS].includes(event.event));
    const isVector = vf || stepEvents.some((event) => event.event === TraceEvent.LANES);
    columns.push({ begin: index, end: index + 1, vf, syncs, pipe: isVector ? Pipe.V : access ? getPipe(access) : null });
    for (const event of syncs.filter((each) => each.detail !== SyncOperation.BARRIER)) {
      const name = getSyncKey(event), end = { column: columns.length - 1, pipe: event.size }, side = SIGNALS.includes(event.detail) ? "from" : "to";
      const isFlag = [SyncOperation.SET, SyncOperation.WAIT].includes(event.detail), waiting = open.get(name);
      if (waiting && !waiting[side] && (isFlag || side === "to")) {
        waiting[side] = end;
        open.delete(name);
      } else if (isFlag || side === "from") {
        links.push({ name, isFlag, [side]: end });
        open.set(name, links.at(-1));
      }
    }
  }
  markBlockedColumns(columns, links);
  timelines.set(track, { columns, links });
  return { columns, links };
}

/** The simulator runs past a wait that blocks only one pipe. Mark the columns that the hardware would never run. */
function markBlockedColumns(columns, links) {
  const blockedSteps = getBlockedSteps(), blockedPipes = new Set(), signals = new Map(links.map(({ from, to }) => [to?.column, from?.column]));
  if (!blockedSteps.length) return;
  columns.forEach((column, n) => {
    const pipes = [column.pipe, ...column.syncs.map((event) => event.size)].filter((pipe) => pipe !== null);
    const isPipeBlocked = (pipe) => blockedPipes.has(pipe) || (pipe === Pipe.ALL && blockedPipes.size > 0);
    column.isBlocked = blockedSteps.includes(column.begin);
    column.isUnreachable = !column.isBlocked && Boolean([Pipe.S, ...pipes].some(isPipeBlocked) || columns[signals.get(n)]?.isUnreachable);
    // A polling loop repeats its blocked step, and blocks no pipe.
    if (column.isUnreachable || (column.isBlocked && column.syncs.length)) for (const pipe of pipes) blockedPipes.add(pipe === Pipe.ALL ? Pipe.S : pipe);
  });
}

function getBlockedText(step) {
  const { columns } = getTimeline(step.track), column = columns[findFirstIndex(columns.length, (n) => columns[n].end > step.index)];
  if (column.isBlocked) return "Blocked: this wait never ends.";
  return column.isUnreachable && `Never runs on the hardware: it is behind the blocked wait at ${formatLocation(getCall(columns.find((each) => each.isBlocked).begin))}.`;
}

/** Create badges for the flags that are set or awaited, and the mutexes that are held, after `column`. */
function createPendingBadges(column, { columns, links }) {
  const hasRun = (end) => end?.column <= column && !columns[end.column].isUnreachable;
  const flags = links.filter((link) => link.isFlag && hasRun(link.from) !== hasRun(link.to));
  const held = new Map();
  for (const { syncs } of columns.slice(0, column + 1).filter((each) => !each.isUnreachable && !each.isBlocked)) {
    for (const event of syncs) {
      if (event.detail === SyncOperation.LOCK) held.set(event.low, event.size);
      if (event.detail === SyncOperation.UNLOCK) held.delete(event.low);
    }
  }
  return [
    ...flags.slice(-8).map((link) => h(`span.flag.${hasRun(link.from) ? "" : "awaited"}`, `${link.name} ${hasRun(link.from) ? "set" : "awaited"}`)),
    ...[...held].map(([id, pipe]) => h("span.flag", `mutex ${id} held by ${PIPE_NAMES[pipe]}`)),
  ];
}

function showPipes(step) {
  const container = getElement("pipes"), timeline = getTimeline(step.track), { columns, links } = timeline;
  const ROW = 25, MARGIN = 44, WIDE = 96, NARROW = 22, { width } = view;
  const findColumn = (index) => findFirstIndex(columns.length, (n) => columns[n].end > index);
  const current = findColumn(step.index), getWidth = (n) => (columns[n].pipe === null ? NARROW : WIDE);
  let first = current, stop = current + 1, used = MARGIN + getWidth(current);
  for (let before = -1; before !== used; ) {
    before = used;
    if (first > 0 && used + getWidth(first - 1) <= width) used += getWidth(--first);
    if (stop < columns.length && used + getWidth(stop) <= width) used += getWidth(stop++);
  }
  const lefts = [MARGIN];
  for (let n = first; n < stop; n++) lefts.push(lefts.at(-1) + getWidth(n));
  const x = (n) => (n < first ? MARGIN : n >= stop ? width : lefts[n - first] + getWidth(n) / 2);
  const y = (pipe) => (SHOWN_PIPES.includes(pipe) ? SHOWN_PIPES.indexOf(pipe) : SHOWN_PIPES.length - 1) * ROW + ROW / 2;
  const height = SHOWN_PIPES.length * ROW;
  const isInTrack = (index) => index != null && getTrack(index) === step.track;
  const raceEnds = data.findings.filter((each) => each.code === "pipe-race").map((each) => [each.related[0]?.steps[0], each.steps[0]]);
  const races = raceEnds.filter((ends) => ends.every(isInTrack)).map((ends) => ends.map(findColumn));
  const flagged = [...[...data.findings.flatMap((each) => each.steps), ...getBlockedSteps()].filter(isInTrack).map(findColumn), ...races.flat()];

  const rails = SHOWN_PIPES.map((pipe) => [svg("line.rail", { x1: MARGIN, x2: width, y1: y(pipe), y2: y(pipe) }), svg("text", { y: y(pipe) + 4 }, PIPE_NAMES[pipe])]);
  const isShown = ({ from, to }) => from && to && from.pipe !== to.pipe && [from, to].some((end) => end.column >= first && end.column < stop);
  const arrows = [
    ...links.map((link) => ({ ...link, kind: link.isFlag ? "" : "implied" })),
    ...races.map((ends) => ends.map((column) => ({ column, pipe: columns[column].pipe }))).map(([from, to]) => ({ from, to, kind: "race" })),
  ].filter(isShown).map(({ from, to, kind }) => {
    const [x0, y0, x1, y1] = [x(from.column), y(from.pipe), x(to.column), y(to.pipe)], middle = (x0 + x1) / 2;
    return svg(`path.arrow.${kind}`, { d: `M${x0},${y0} C${middle},${y0} ${middle},${y1} ${x1},${y1}` });
  });
  const boxes = range(stop - first).map((offset) => {
    const n = first + offset, column = columns[n], call = getCall(column.begin), left = lefts[offset], columnWidth = getWidth(n);
    const name = column.vf ? call.function.split("::").at(-1) || "VF" : call.name, shapes = [];
    if (column.pipe !== null) {
      const label = name.replace(/^asc_/, "");
      shapes.push(svg(`rect.work.pipe-${PIPE_NAMES[column.pipe]}`, { x: left + 2, y: y(column.pipe) - 9, width: columnWidth - 4, height: 18, rx: 4 }));
      shapes.push(svg("text.inside", { x: x(n), y: y(column.pipe) + 4 }, label.length > 13 ? `${label.slice(0, 12)}…` : label));
    } else if (!column.syncs.length) shapes.push(svg("circle.plain", { cx: x(n), cy: y(Pipe.S), r: 3 }));
    for (const event of column.syncs) {
      const [top, bottom] = event.size === Pipe.ALL ? [4, height - 4] : [y(event.size) - 8, y(event.size) + 8];
      if (event.detail === SyncOperation.BARRIER) shapes.push(svg("line.barrier", { x1: x(n), x2: x(n), y1: top, y2: bottom }));
      else shapes.push(svg(`circle.${SIGNALS.includes(event.detail) ? "signal" : "wait"}`, { cx: x(n), cy: y(event.size), r: 4.5 }));
    }
    const title = svg("title", [`${name}, line ${call.line}`, column.vf && formatCount(column.end - column.begin, "step"), ...column.syncs.map(formatSync)].filter(Boolean).join("\n"));
    const classes = `${n === current ? "current" : n > current ? "later" : ""}.${flagged.includes(n) ? "flagged" : ""}.${column.isUnreachable ? "unreachable" : ""}`;
    return svg(`g.column.${classes}`, { click: () => jumpToStep(column.begin) }, title, svg("rect.area", { x: left, width: columnWidth, height, rx: 4 }), shapes);
  });
  const title = h("h4", "Pipes", h("small", "in program order"), h("span.legend", createPendingBadges(current, timeline)));
  replaceContent(container.firstElementChild, title);
  replaceContent(container.lastElementChild, svg("svg", { width, height, role: "img", "aria-label": "The pipes" }, rails, arrows, boxes));
}
