// DOM helpers. String children become text nodes, so user text is never parsed as HTML.

const getElement = (id) => document.getElementById(id);
const formatNumber = (value) => value.toLocaleString("en-US");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

function populateElement(element, classes, parts) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) {
      for (const [name, value] of Object.entries(part)) {
        if (typeof value === "function") element.addEventListener(name, value);
        else if (value != null && value !== false) element.setAttribute(name, value);
      }
    } else if (part != null && part !== false) element.append(part);
  }
  return element;
}

/** `h("div.one.two", {title: "...", click: handler}, child, ...)` */
function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  return populateElement(document.createElement(tag), classes, parts);
}

function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

function replaceContent(element, ...parts) {
  element.replaceChildren();
  return populateElement(element, [], parts);
}

/** The view state: the current step and the user's selections. */
const view = { step: 0, finding: null, width: 0, hex: false, buffer: null, bufferType: null, bufferAddress: 0 };
