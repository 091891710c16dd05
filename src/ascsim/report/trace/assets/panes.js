// The divider between the source and the step.

const MIN_PANE_PERCENT = 15, KEY_STEP_PERCENT = 5;

function setDividerPosition(percent) {
  const clamped = Math.round(Math.min(Math.max(percent, MIN_PANE_PERCENT), 100 - 2 * MIN_PANE_PERCENT));
  getElement("divider").setAttribute("aria-valuenow", clamped);
  document.body.style.setProperty("--source-width", `${clamped}%`);
  redraw();
}

function listenToDivider() {
  const divider = getElement("divider");
  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", (event) => divider.hasPointerCapture(event.pointerId) && setDividerPosition((100 * event.clientX) / innerWidth));
  divider.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    event.stopPropagation();
    setDividerPosition((100 * divider.offsetLeft) / innerWidth + direction * KEY_STEP_PERCENT);
  });
}
