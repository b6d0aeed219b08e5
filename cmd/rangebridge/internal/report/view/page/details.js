// The panel that says all that is known of one line.

/** The most events or links that one row lists. */
const mostEvents = 200;

/** The tag and the explanation of each way in which a row came under one that is not its parent. */
const ties = {
  link: ["linked", "It is linked to the range above, which is taken to have waited for it."],
  thread: ["other thread", "It ran on another thread, and began during this step."],
  backward: ["", "It ran on the thread of the backward pass, which the range above waited for."],
  trace: ["parent missing", "It is in this trace, but its parent is not in the files."],
};

/**
 * @param {TextIndex[] | undefined} pairs
 * @returns {string[][]} each key with its value
 */
function entries(pairs = []) {
  return pairs.flatMap((key, n) => (n % 2 === 0 ? [[textOf(key), textOf(pairs[n + 1])]] : []));
}

/**
 * @param {TextIndex[] | undefined} pairs
 * @param {string} key
 */
function attribute(pairs, key) {
  return entries(pairs).find(([other]) => other === key)?.[1] ?? "";
}

/** @param {(string[] | false)[]} list */
function drawPairs(list) {
  return el(
    "dl",
    "",
    list.map((pair) => pair && [el("dt", "", pair[0]), el("dd", pair[1].includes("\n") ? "lines" : "", pair[1])]),
  );
}

/**
 * @param {string} title
 * @param {Content[]} contents
 */
function part(title, contents) {
  return contents.length > 0 && [el("h3", "", title), contents];
}

/**
 * @param {Line} line
 * @returns {Content}
 */
function drawDetails(line) {
  const { row } = line;
  if (line.index < 0) return drawFoldDetails(line);
  const inferred = row.kind === "inferred" ? [row] : line.below.flatMap(rowsOf).filter((r) => r.kind === "inferred");
  const attributes = entries(row.attributes).filter(([key]) => row.kind !== "inferred" || key !== "code.stacktrace");
  const events = (/** @type {boolean} */ links) => (row.events ?? []).filter((event) => Boolean(event.trace) === links);
  const resource = entries(data.resources[row.resource ?? 0]);
  return [
    el("h2", "", textOf(row.name)),
    row.tie && el("p", "quiet", ties[row.tie][1]),
    row.unfinished && el("p", "quiet", "It was still open when it was recorded, so it ran longer than this."),
    drawPairs([
      ["took", duration(row.length) + (row.usual ? `, usually ${duration(row.usual)}` : "")],
      row.self !== undefined && ["self", duration(row.self)],
      row.kind !== "gpu" && row.gpu !== undefined && ["on the GPU", duration(row.gpu)],
      ["began at", duration(row.start)],
      row.service !== undefined && ["service", textOf(row.service)],
      row.span !== undefined && ["span id", row.span],
      row.trace !== undefined && ["trace id", row.trace],
    ]),
    part(
      "Inferred stack",
      limited(
        inferred.sort((a, b) => b.length - a.length),
        drawStack,
      ),
    ),
    part("Attributes", attributes.length > 0 ? [drawPairs(attributes)] : []),
    part("Events", limited(events(false), drawEvent)),
    part("Links", limited(events(true), drawEvent)),
    resource.length > 0 && el("details", "", el("summary", "", "Process"), drawPairs(resource)),
  ];
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Content} draw
 */
function limited(items, draw) {
  const more = items.length - mostEvents;
  return [...items.slice(0, mostEvents).map(draw), ...(more > 0 ? [el("p", "quiet", `And ${more} more.`)] : [])];
}

/** @param {Row} row */
function drawStack(row) {
  const why = whyOf(attribute(row.attributes, "rangebridge.why")) || "here";
  const lines = attribute(row.attributes, "code.stacktrace").split("\n").filter(Boolean);
  return [
    el("p", "", `Seen ${why} for ${duration(row.length)}`),
    lines.length > 0 &&
      el(
        "pre",
        "",
        lines.map((text) => (text.startsWith("\t") ? drawPlace(text.trim()) : el("span", "", text))),
      ),
  ];
}

/**
 * Returns a file and a line, with only the last of the folders in sight.
 * @param {string} path
 */
function drawPlace(path) {
  return Object.assign(el("span", "quiet place", path.split("/").slice(-2).join("/")), { title: path });
}

/** @param {RowEvent} event */
function drawEvent(event) {
  const title = event.trace
    ? link({ filter: event.span ?? "" }, "", el("code", "", `${event.trace} ${event.span}`))
    : [el("b", "", textOf(event.name)), ` at ${duration(event.at)}`];
  return [el("p", "", title), drawPairs(entries(event.attributes))];
}

/** @param {Line} line */
function drawFoldDetails(line) {
  const rows = rowsOf(line);
  const lengths = rows.map((row) => row.length).sort((a, b) => a - b);
  return [
    el("h2", "", textOf(line.row.like ?? line.row.name)),
    drawPairs([
      ["calls", rows.length.toLocaleString("en")],
      ["in all", duration(total(rows, "length"))],
      ["shortest", duration(lengths[0])],
      ["median", duration(lengths[(lengths.length - 1) >> 1])],
      ["longest", duration(lengths[lengths.length - 1])],
      line.row.usual !== undefined && ["usually", duration(line.row.usual)],
    ]),
  ];
}
