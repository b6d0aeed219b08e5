// The second view: one request, as a waterfall.

/** The most lines that are drawn at once. They are those around the selected one. */
const mostLines = 400;

class Waterfall {
  /**
   * @param {Req} request
   * @param {Req} latest the last state of the same request
   * @param {string} typed what is in the filter
   */
  constructor(request, latest, typed) {
    this.request = request;
    this.query = new Query(typed);
    this.outline = new Outline(request);
    addUpGPU(request.rows);
    /** @type {("length" | "usual" | "self" | "gpu")[]} */
    this.columns = request.rows[0].gpu ? ["length", "usual", "self", "gpu"] : ["length", "usual", "self"];
    this.whole = request.rows.reduce(([from, to], row) => [Math.min(from, row.start), Math.max(to, row.start + row.length)], [0, 1]);
    /** The time that the bars span. */
    this.window = this.whole;
    /** @type {Line[]} */
    this.visible = [];
    /** @type {Map<Line, HTMLElement>} */
    this.drawn = new Map();
    this.selected = this.outline.top;

    this.axis = el("span", "axis");
    this.tree = Object.assign(el("div", "tree"), { role: "tree", ariaLabel: "Ranges" });
    this.tree.addEventListener("keydown", (event) => this.press(event));
    this.panel = Object.assign(el("aside", "panel"), { ariaLabel: "The selected range", tabIndex: 0 });
    const titles = { length: "Took", usual: "Usual", self: "Self", gpu: "GPU" };
    const heads = this.columns.map((field) => el("span", `number ${field}`, titles[field]));
    this.element = el(
      "div",
      "request",
      link({ filter: typed }, "back", "← All requests"),
      drawAnswer(request, latest, (row) => this.select(this.outline.lines[row])),
      el(
        "div",
        request.rows[0].gpu ? "waterfall with-gpu" : "waterfall",
        el("div", "line heads", el("span", "", "Range"), heads, this.axis),
        this.tree,
        drawLegend(),
      ),
      this.panel,
    );
  }

  /** Selects the row that the filter names, or else the last culprit. The element must be on the page. */
  start() {
    const { lines, culprits, top } = this.outline;
    const asked = lines.find(({ row }) => this.query.isID(row.span));
    const matched = lines.find(({ row }) => this.query.matchesRow(row));
    this.select(asked ?? [...culprits.keys()].at(-1) ?? lines[this.request.failure] ?? matched ?? top);
    // The sentence is to be read first, however far down the culprit lies.
    if (!asked) scrollTo(0, 0);
  }

  /** @param {Line} line */
  select(line) {
    const before = this.drawn.get(this.selected);
    if (before) Object.assign(before, { ariaSelected: "false", tabIndex: -1 });
    this.selected = line;
    if (!this.drawn.has(line)) {
      this.outline.reveal(line);
      this.draw();
    }
    const element = Object.assign(/** @type {HTMLElement} */ (this.drawn.get(line)), { ariaSelected: "true", tabIndex: 0 });
    const zoom = button(this.window === this.whole ? "Zoom to it" : "Zoom out", () => this.zoom());
    this.panel.replaceChildren(zoom);
    fill(this.panel, drawDetails(line));
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
  }

  /** @param {Line} line */
  toggle(line) {
    line.open = !line.open;
    this.drawn.clear();
    this.select(line);
  }

  zoom() {
    const ends = rowsOf(this.selected).map(endsOf);
    const end = ends.reduce((last, [, to]) => Math.max(last, to), ends[0][0] + 1);
    this.window = this.window === this.whole ? [ends[0][0], end] : this.whole;
    this.drawn.clear();
    this.select(this.selected);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLButtonElement) return;
    const line = this.selected;
    const at = this.visible.indexOf(line);
    const go = (/** @type {number} */ to) => this.select(this.visible[Math.max(0, Math.min(to, this.visible.length - 1))]);
    const folds = line.below.length > 0;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const keys = {
      ArrowDown: () => go(at + 1),
      ArrowUp: () => go(at - 1),
      PageDown: () => go(at + 20),
      PageUp: () => go(at - 20),
      Home: () => go(0),
      End: () => go(Infinity),
      ArrowRight: () => folds && (line.open ? go(at + 1) : this.toggle(line)),
      ArrowLeft: () => (folds && line.open ? this.toggle(line) : this.select(line.above ?? line)),
      Enter: () => folds && this.toggle(line),
      z: () => this.zoom(),
    };
    if (keys[event.key]) event.preventDefault();
    keys[event.key]?.();
  }

  draw() {
    this.visible = this.outline.visible();
    const centred = Math.min(this.visible.indexOf(this.selected) - mostLines / 2, this.visible.length - mostLines);
    const first = Math.max(0, centred);
    const lines = this.visible.slice(first, first + mostLines);
    const after = this.visible.length - first - lines.length;
    const more = (/** @type {string} */ label, /** @type {number} */ next) => button(label, () => this.select(this.visible[next]));
    this.drawn = new Map(lines.map((line) => [line, this.drawLine(line)]));
    this.tree.replaceChildren();
    fill(this.tree, [
      first > 0 && more(`${count(first, "line")} above`, first - 1),
      [...this.drawn.values()],
      after > 0 && more(`${count(after, "line")} below`, first + lines.length),
    ]);
    const [from, to] = this.window;
    this.axis.replaceChildren(...[from, (from + to) / 2, to].map((time) => el("span", "", duration(time))));
  }

  /** @param {Line} line */
  drawLine(line) {
    const [{ row }, rows] = [line, rowsOf(line)];
    const folds = line.below.length > 0;
    const twisty = Object.assign(el("span", "twisty", folds && (line.open ? "▾" : "▸")), { ariaHidden: "true" });
    const name = textOf(line.index < 0 ? (row.like ?? row.name) : row.name);
    const newService = severalServices && row.service !== line.above?.row.service && textOf(row.service);
    const label = el(
      "span",
      "label",
      twisty,
      newService && el("span", "service", newService),
      line.index < 0 && el("b", "", `${rows.length.toLocaleString("en")} ×`),
      drawName(name),
      this.tagsOf(line, rows),
    );
    label.style.setProperty("--depth", String(Math.min(line.depth, 16)));
    const times = this.columns.map((field) => {
      const crowd = field === "usual" && line.index < 0 && this.outline.culprits.get(line);
      const sum = crowd ? crowd.usualSelf + total(rows, "length") - total(rows, "self") : total(rows, field);
      const atLeast = field === "length" && rows.some((r) => r.unfinished) && "≥\u00a0";
      return el("span", `number ${field}`, atLeast, (sum > 0 || field === "length") && duration(sum));
    });
    const critical = rows.some((r) => r.critical);
    const element = el("div", `line ${row.kind ?? ""}`, label, times, this.drawBar(line, rows));
    element.classList.toggle("critical", critical);
    element.classList.toggle("blamed", this.outline.culprits.has(line));
    element.addEventListener("click", (event) => (folds && event.target === twisty ? this.toggle(line) : this.select(line)));
    element.addEventListener("dblclick", (event) => folds && event.target !== twisty && this.toggle(line));
    return Object.assign(element, {
      role: "treeitem",
      tabIndex: -1,
      ariaLevel: String(line.depth + 1),
      ariaExpanded: folds ? String(line.open) : null,
      ariaDescription: critical ? "on the critical path" : null,
    });
  }

  /**
   * @param {Line} line
   * @param {Row[]} rows
   */
  tagsOf(line, rows) {
    const { kind, tie } = line.row;
    const failures = rows.filter((row) => row.failed).length;
    const lastCulprit = this.request.chain?.at(-1) === this.outline.culprits.get(line);
    const blame = !lastCulprit ? "▲ waited" : this.request.outcome === "alone" ? "▲ most time" : "▲ culprit";
    return [
      this.outline.culprits.has(line) && tag("culprit", blame),
      failures > 0 && tag("failed", rows.length > 1 ? `✕ ${failures} failed` : "✕ failed"),
      rows.some((row) => row.unfinished) && tag("unfinished", "⋯ open"),
      kind && tag("plain", kind === "gpu" ? "GPU" : kind),
      tie && ties[tie][0] && tag("plain", ties[tie][0]),
      rows.some((row) => this.query.matchesRow(row)) && tag("match"),
    ];
  }

  /**
   * @param {Line} line
   * @param {Row[]} rows
   */
  drawBar(line, rows) {
    const [from, to] = this.window;
    const place = (/** @type {number} */ time) => Math.max(0, Math.min(100, (100 * (time - from)) / (to - from)));
    const boxes = (/** @type {number[][]} */ stretches, /** @type {number} */ height) =>
      stretches
        .filter(([start, end]) => start <= to && end >= from)
        .map(([start, end]) => [place(start), 50 - height / 2, place(end) - place(start), height]);
    const events = line.index < 0 ? [] : (line.row.events ?? []).map((event) => [event.at, event.at]);
    const shapes = { span: boxes(rows.map(endsOf), 30), path: boxes(criticalStretches(line), 62), event: boxes(events, 90) };
    const bar = el("span", "bar", picture(shapes));
    const open = rows.find((row) => row.unfinished);
    if (open) bar.appendChild(el("span", "onward", "⋯")).style.left = `${place(open.start + open.length)}%`;
    return bar;
  }
}

/**
 * Returns a name that loses its middle if it has no room, since long names often begin alike.
 * @param {string} name
 */
function drawName(name) {
  const letters = [...name];
  const cut = letters.length > 36 && letters.length < 120 ? -20 : letters.length;
  const [head, tail] = [letters.slice(0, cut).join(""), letters.slice(cut).join("")];
  return Object.assign(el("span", "name", el("span", "", head), tail), { title: name });
}

function drawLegend() {
  const key = (/** @type {string} */ shape, /** @type {number} */ height) =>
    el("span", "bar", picture({ [shape]: [[0, 50 - height / 2, 100, height]] }));
  return el(
    "p",
    "quiet facts legend",
    el("span", "", key("path", 62), "on the critical path"),
    el("span", "", key("span", 30), "off it, or waiting for a range below"),
    el("span", "keys", "↑ ↓ move, ← → fold, z zooms, Esc goes back"),
  );
}
