// What data.go writes, where each field is described. Times are in nanoseconds.

/** An index into Data.texts. */
type TextIndex = number;
type Outcome = "slow" | "failed" | "alone" | "ordinary";

interface Data {
  files: string[];
  notes: string[];
  began: number;
  length: number;
  total: number;
  troubles: { slow: number; failed: number; contained: number; unfinished: number };
  groups: Group[];
  texts: string[];
  resources: TextIndex[][];
}

interface Group {
  name: string;
  service: string;
  outcome: Outcome;
  culprit: string;
  culpritService: string;
  peer: string;
  why: string;
  whyAt: string;
  otherLines: number;
  failure: string;
  failureService: string;
  contained: boolean;
  errors: { message: string; count: number }[];
  unfinished: boolean;
  count: number;
  lost: number;
  atMost: boolean;
  usual: number;
  longest: number;
  plot: number[];
  requests: Req[];
}

interface Req {
  key: string;
  trace: string;
  at: number;
  outcome: Outcome;
  lost: number;
  atMost: boolean;
  rule: string;
  orphan: boolean;
  snapshot: string;
  earlier?: Req[];
  compared: number;
  chain?: Blame[];
  failure: number;
  error: string;
  rows: Row[];
  leftOut: number;
  dropped: number;
}

interface Blame {
  part: number;
  row: number;
  culprit: string;
  service: string;
  peer: string;
  self: number;
  usualSelf: number;
  calls: number;
  usualCalls: number;
  why: string;
  whyAt: string;
  whyFor: number;
  workedOut: boolean;
}

interface Row {
  above: number;
  name: TextIndex;
  like?: TextIndex;
  service?: TextIndex;
  kind?: "gpu" | "inferred" | "native";
  tie?: "link" | "thread" | "backward" | "trace";
  span?: string;
  trace?: string;
  start: number;
  length: number;
  self?: number;
  usual?: number;
  critical?: boolean;
  failed?: boolean;
  unfinished?: boolean;
  attributes?: TextIndex[];
  events?: RowEvent[];
  resource?: number;
  /** The device time at and under it, which the script adds up. */
  gpu?: number;
}

interface RowEvent {
  name: TextIndex;
  at: number;
  trace?: string;
  span?: string;
  attributes?: TextIndex[];
}

// The script's own.

/** A line of the waterfall: one row, or a fold of like ones. */
interface Line {
  /** The row, or a fold's first. */
  row: Row;
  /** The index of the row, or -1 for a fold. */
  index: number;
  above: Line | null;
  below: Line[];
  depth: number;
  open: boolean;
}

/** What an element can hold. A string stays text, and false is left out. */
type Content = Node | string | false | undefined | Content[];
