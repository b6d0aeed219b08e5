// The page's data, and how its text is put on the screen. Nothing is ever parsed as HTML.

/** @type {Data} */
const data = JSON.parse(byID("data").textContent ?? "");

/** @param {string} id */
function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {TextIndex | undefined} index */
function textOf(index) {
  return data.texts[index ?? 0];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Content[]} contents
 */
function el(tag, classes, ...contents) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, contents);
  return element;
}

/**
 * @param {Element} element
 * @param {Content} content
 */
function fill(element, content) {
  if (Array.isArray(content)) for (const part of content) fill(element, part);
  else if (content) element.append(content);
}

/**
 * Returns a link to a place on this page.
 * @param {Record<string, string>} place
 * @param {string} classes
 * @param {Content[]} contents
 */
function link(place, classes, ...contents) {
  return Object.assign(el("a", classes, contents), { href: hashOf(place) });
}

/** @param {Record<string, string>} place */
function hashOf(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

/**
 * @param {string} label
 * @param {() => void} act
 */
function button(label, act) {
  return Object.assign(el("button", "", label), { type: "button", onclick: act });
}

/**
 * Returns a picture that fills its box, with a rectangle for each [x, y, width, height] of each class.
 * Its own units are 100 each way.
 * @param {Record<string, number[][]>} shapes
 */
function picture(shapes) {
  const svg = "http://www.w3.org/2000/svg";
  const image = document.createElementNS(svg, "svg");
  image.setAttribute("viewBox", "0 0 100 100");
  image.setAttribute("preserveAspectRatio", "none");
  image.setAttribute("aria-hidden", "true");
  for (const [name, boxes] of Object.entries(shapes)) {
    const path = image.appendChild(document.createElementNS(svg, "path"));
    path.setAttribute("class", name);
    path.setAttribute("d", boxes.map(([x, y, width, height]) => `M${x} ${y}h${width}v${height}h${-width}z`).join(""));
  }
  return image;
}

const units = [
  { from: 600e9, unit: 60e9, name: "min" },
  { from: 999.5e6, unit: 1e9, name: "s" },
  { from: 999.5e3, unit: 1e6, name: "ms" },
  { from: 999.5, unit: 1e3, name: "µs" },
];

/**
 * Returns a length of time, to three digits.
 * @param {number} ns
 */
function duration(ns) {
  const { unit, name } = units.find(({ from }) => Math.abs(ns) >= from) ?? { unit: 1, name: "ns" };
  return ns === 0 ? "0" : `${Number((ns / unit).toPrecision(3))}\u00a0${name}`;
}

/**
 * Returns the time of day, in UTC, of an offset into the files. With no date it is the offset.
 * @param {number} offset
 */
function clock(offset, withDate = data.length > 86400e9) {
  if (!data.began) return `+${duration(offset)}`;
  const stamp = new Date(data.began + offset / 1e6).toISOString();
  return stamp.slice(withDate ? 0 : 11, 23).replace("T", " ");
}

/**
 * @param {number} n
 * @param {string} noun
 */
function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * @param {string} kind
 * @param {Content} label
 */
function tag(kind, label = kind) {
  return el("span", `tag ${kind}`, label);
}
