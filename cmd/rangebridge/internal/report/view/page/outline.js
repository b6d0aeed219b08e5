// A request as lines that fold: which lie under which, and which are open at first.

/** Like calls under one parent are folded from this many on. */
const foldFrom = 4;
/** Lines are opened at first while no more than this many show. */
const comfortable = 32;

class Outline {
  /** @param {Req} request */
  constructor(request) {
    /** The line of each row. @type {Line[]} */
    this.lines = request.rows.map((row, index) => ({ row, index, above: null, below: [], depth: 0, open: false }));
    this.top = this.lines[0];
    for (const line of this.lines.slice(1)) {
      line.above = this.lines[line.row.above];
      line.above.below.push(line);
    }
    const chain = (request.chain ?? []).filter((blame) => blame.row >= 0);
    // Where no one call stands out, it is their number that is to blame, so they stay folded together.
    const isCrowd = (/** @type {Blame} */ blame) => blame.calls >= foldFrom && request.rows[blame.row].length < blame.self / 2;
    const wanted = [...chain.map((blame) => (isCrowd(blame) ? request.rows[blame.row].above : blame.row)), request.failure];
    /** The lines of the verdict and all above them, which are never folded away. */
    const trail = new Set();
    for (const row of wanted) {
      for (let /** @type {Line | null} */ line = this.lines[row]; line; line = line.above) trail.add(line);
    }
    for (const line of this.lines) fold(line, trail);
    /** The line of each culprit, in the chain's order. */
    this.culprits = new Map(
      chain.map((blame) => [this.lines[blame.row].above?.index === -1 ? this.lines[blame.row].above : this.lines[blame.row], blame]),
    );
    this.top.open = true;
    for (const line of trail) line.open = true;
    this.openLongest();
  }

  /** Opens the longest ranges, for as long as the whole is easy to take in. */
  openLongest() {
    let shown = this.visible().length;
    const closed = this.visible().filter((line) => !line.open);
    while (closed.length > 0 && shown < comfortable) {
      const line = /** @type {Line} */ (closed.sort((a, b) => a.row.length - b.row.length).pop());
      if (line.index >= 0 && shown + line.below.length <= comfortable) {
        line.open = true;
        shown += line.below.length;
        closed.push(...line.below);
      }
    }
  }

  /** Returns the lines that show, in order. */
  visible() {
    const shown = [];
    for (const stack = [this.top]; stack.length > 0; ) {
      const line = /** @type {Line} */ (stack.pop());
      line.depth = line.above ? line.above.depth + 1 : 0;
      shown.push(line);
      if (line.open) for (const below of line.below.toReversed()) stack.push(below);
    }
    return shown;
  }

  /** @param {Line} line */
  reveal(line) {
    for (let above = line.above; above; above = above.above) above.open = true;
  }
}

/**
 * Orders what is under a line by time, and puts like calls under a fold.
 * @param {Line} parent
 * @param {Set<Line>} apart
 */
function fold(parent, apart) {
  parent.below.sort((a, b) => a.row.start - b.row.start);
  if (parent.below.length < foldFrom) return;
  const likeness = (/** @type {Line} */ { row }) => `${row.like ?? row.name} ${row.service} ${row.kind} ${row.tie}`;
  /** @type {Map<string, Line[]>} */
  const alike = new Map();
  for (const line of parent.below.filter((below) => !apart.has(below))) {
    const calls = alike.get(likeness(line)) ?? [];
    alike.set(likeness(line), calls);
    calls.push(line);
  }
  parent.below = parent.below.flatMap((line) => {
    const calls = alike.get(likeness(line)) ?? [];
    if (apart.has(line) || calls.length < foldFrom) return [line];
    if (line !== calls[0]) return [];
    const folded = { row: line.row, index: -1, above: parent, below: calls, depth: 0, open: false };
    for (const call of calls) call.above = folded;
    return [folded];
  });
}

/**
 * Returns the rows that a line stands for.
 * @param {Line} line
 */
function rowsOf(line) {
  return line.index < 0 ? line.below.map((call) => call.row) : [line.row];
}

/**
 * @param {Row[]} rows
 * @param {"length" | "self" | "usual" | "gpu"} field
 */
function total(rows, field) {
  return rows.reduce((sum, row) => sum + (row[field] ?? 0), 0);
}

/**
 * Returns the stretches, as [start, end], in which a line itself held the request up.
 * @param {Line} line
 * @returns {number[][]}
 */
function criticalStretches(line) {
  if (line.index < 0) return line.below.flatMap((call) => (call.row.critical ? [endsOf(call.row)] : []));
  if (!line.row.critical) return [];
  const stretches = [];
  const end = line.row.start + line.row.length;
  let from = line.row.start;
  const below = line.open ? line.below.flatMap(rowsOf).filter((row) => row.critical) : [];
  for (const row of below.sort((a, b) => a.start - b.start)) {
    if (Math.min(row.start, end) > from) stretches.push([from, Math.min(row.start, end)]);
    from = row.unfinished ? end : Math.max(from, row.start + row.length);
  }
  return from < end ? [...stretches, [from, end]] : stretches;
}

/** @param {Row} row */
function endsOf(row) {
  return [row.start, row.start + row.length];
}

/**
 * Gives each row the device time at and under it.
 * @param {Row[]} rows
 */
function addUpGPU(rows) {
  for (const row of rows) row.gpu = row.kind === "gpu" ? row.length : undefined;
  for (const row of rows.slice(1).reverse()) {
    if (row.gpu) rows[row.above].gpu = (rows[row.above].gpu ?? 0) + row.gpu;
  }
}
