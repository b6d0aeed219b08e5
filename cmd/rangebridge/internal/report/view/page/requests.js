// Finding requests: by the key in a link, and by what is typed into the filter.

/** Each request and each earlier snapshot, with the request that it is a state of. */
const byKey = new Map(
  data.groups
    .flatMap((group) => group.requests)
    .flatMap((latest) => [latest, ...(latest.earlier ?? [])].map((request) => [request.key, { request, latest }])),
);

const severalServices = new Set([...byKey.values()].flatMap((r) => r.request.rows.map((row) => row.service))).size > 1;

/** What is typed into the filter: a pasted id with whatever it came in, or words that must all be found. */
class Query {
  /** @param {string} typed */
  constructor(typed) {
    const plain = typed.toLowerCase().replace(/%[0-9a-f]{2}/g, " ");
    const ids = [...plain.replace(/\b1-([0-9a-f]{8})-/, "$1").matchAll(/(?<![0-9a-f])[0-9a-f]{12,32}(?![0-9a-f])/g)];
    /** They have no leading zeros, which are often left off. */
    this.ids = ids.map(([id]) => id.replace(/^0+/, "")).filter((id) => id.length > 0);
    this.words = typed.toLowerCase().split(/\s+/).filter(Boolean);
    /** For each word, whether each of the page's texts has it. */
    this.found = this.words.map((word) => lowerTexts().map((text) => text.includes(word)));
  }

  /** @param {string | undefined} id */
  isID(id) {
    return id !== undefined && this.ids.some((wanted) => id.replace(/^0+/, "") === wanted || id.slice(16) === wanted);
  }

  /**
   * @param {Row} row
   * @param {number} word its place among the words
   */
  hasWord(row, word) {
    const has = (/** @type {TextIndex | undefined} */ text) => this.found[word][text ?? 0];
    return (
      has(row.name) ||
      has(row.service) ||
      row.attributes?.some(has) ||
      data.resources[row.resource ?? 0].some(has) ||
      row.events?.some((event) => has(event.name) || event.attributes?.some(has))
    );
  }

  /** @param {Row} row */
  matchesRow(row) {
    return this.isID(row.span) || (this.words.length > 0 && this.words.every((_, word) => this.hasWord(row, word)));
  }

  /** @param {Req} request */
  matches(request) {
    const states = [request, ...(request.earlier ?? [])];
    const anyRow = (/** @type {(row: Row) => unknown} */ test) => states.some((state) => state.rows.some(test));
    if (this.ids.length > 0 && (this.isID(request.trace) || anyRow((r) => this.isID(r.span) || this.isID(r.trace)))) {
      return true;
    }
    const [top] = request.rows;
    const labels = [request.outcome !== "failed" && request.outcome, top.failed && "failed", top.unfinished && "unfinished"];
    return this.words.every((word, n) => labels.includes(word) || request.trace.startsWith(word) || anyRow((row) => this.hasWord(row, n)));
  }
}

/** @type {string[] | undefined} */
let lowered;

function lowerTexts() {
  lowered ??= data.texts.map((text) => text.toLowerCase());
  return lowered;
}
