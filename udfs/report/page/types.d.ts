// What src/page/ writes into the page, and what load.js makes of it.

/** JSON has no infinity and no NaN, so those are strings. */
type JsonNumber = number | string;

interface PageJson {
  subject: string;
  sampling: string;
  notes: string[];
  totalRows: number;
  sampledRows: number;
  stepsLeftOut: number;
  /** How many rows of each section the page holds. */
  sections: number[];
  steps: StepJson[];
  /** JPEG files in Base64. */
  pictures: string[];
}

interface StepJson {
  section: number;
  number: number;
  op: string;
  kind: "maps" | "filters" | "chooses" | "reshapes";
  /** They belong to the first charts. One of a row's files must be within all of them. */
  ranges: { ends: EndJson[]; isReversed: boolean; needsAll: boolean }[];
  /** Only a selector has one. */
  quota: { ratio: number | null; count: number | null } | null;
  charts: ChartJson[];
  examples: (Example | null)[];
  clusters: { size: number; rows: (Example | null)[] }[];
}

interface EndJson {
  argument: string | null;
  isInteger: boolean;
  value: JsonNumber;
  isClosed: boolean;
}

interface ChartJson {
  name: string;
  isList: boolean;
  labels: string[];
  axis: { stops: JsonNumber[]; edges: number[]; ticks: number[]; knee: number | null } | null;
}

interface Example {
  /** Its place among the rows that the page holds, if it is one of them. */
  row: number | null;
  origin: string | null;
  /** For each of the step's ranges. */
  values: JsonNumber[][];
  /** Places among the page's pictures, and once it is loaded their addresses. */
  pictures?: (number | string)[];
  /** A count of characters left out, or a text after `=`, `-` or `+`. */
  pieces: (number | string)[];
}

interface Axis {
  /** From one infinity to the other. */
  stops: number[];
  /** The indices of the stops between bins. */
  edges: number[];
  ticks: number[];
  knee: number | null;
}

interface Chart {
  name: string;
  labels: string[];
  axis: Axis | null;
  /** One for each row, or for each value of each row's list. */
  codes: Uint32Array;
  /** For lists: each row's length plus one, or 0 if it has none, and where its codes start. */
  lists: { lengths: Uint32Array; starts: Uint32Array } | null;
}

interface End extends EndJson {
  value: number;
  /** Its value in the recipe. */
  original: number;
}

interface Bounds {
  ends: End[];
  isReversed: boolean;
  needsAll: boolean;
  chart: Chart;
  axis: Axis;
  /** For each code, whether any row has it. */
  isTaken: Uint8Array;
}

interface Tally {
  rows: number;
  bytes: number;
  rejected: number;
}

interface Step extends Omit<StepJson, "ranges" | "charts"> {
  /** From 1 in its section. */
  stage: number;
  home: Section;
  ranges: Bounds[];
  charts: Chart[];
  /** The size of each row's text after it. */
  sizes: Uint32Array;
  /** For each row: whether a mapper changed it, a filter's way with it, or its fate among duplicates. */
  marks: Uint32Array;
  /** For a filter, whether it keeps each row with its present bounds. */
  passes: Uint8Array;
  /** The rows that reach it and that it does not fail on. */
  judged: number;
  /** For a mapper: how many of those it changes, and by how many bytes their text grows. */
  changed: number;
  growth: number;
  out: Tally;
  /** Whether a moved bound makes its counts uncertain. */
  isEstimate: boolean;
}

interface Section {
  rows: number;
  sizes: Uint32Array;
  /** For each row, one more than the stage that rejects it, or 0. Being read is stage 0. */
  rejections: Uint32Array;
  /** For each row, the stage that it does not get past. */
  stops: Uint32Array;
  read: Tally;
  steps: Step[];
}

interface Report extends Omit<PageJson, "sections" | "steps"> {
  sections: Section[];
  steps: Step[];
}

/** A part of the page, and what brings it up to date. */
interface View {
  node: HTMLElement;
  update: () => void;
}
