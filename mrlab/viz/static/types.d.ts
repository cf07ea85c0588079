// The JSON that Python sends. Each data type mirrors the class of the same name in mrlab/viz.

export interface Shape {
  x: number;
  y: number;
  w: number;
  h: number;
  text: string;
  right_text: string;
  y2: number | null;
  points: [dx: number, dy: number][];
  fill: string;
  stroke: string;
  text_color: string;
  opacity: number;
  font_size: number;
  bold: boolean;
  monospace: boolean;
  centered: boolean;
  dashed: boolean;
  tooltip: string;
  start_step: number;
  end_step: number;
  transient: boolean;
  on_demand: boolean;
  preview_step: number;
  keys: number[];
  key: number | null;
  node: number | null;
  lane: number | null;
  origins: number[];
}

export interface Scene {
  width: number;
  height: number;
  keys: { name: string; description: string }[];
  key_noun: string;
  defaults: Shape;
  shapes: Partial<Shape>[];
}

export type Step = [time: number, caption: string, phase: string, faultSymbol: string];
export type BarStyle = [
  name: string,
  fill: string,
  stroke: string,
  symbol: string,
  hatched: boolean,
  dashed: boolean,
];
export type Bar = [
  lane: number,
  start: number,
  end: number,
  label: string,
  finalStyle: number,
  runningStyle: number,
  outcomeTime: number,
  startStep: number,
  endStep: number,
  note: string,
];

export interface Timeline {
  nodes: number;
  slots: number;
  duration: number;
  styles: BarStyle[];
  bars: Bar[];
  faults: [node: number, time: number, label: string, color: string][];
  markers: [lane: number, time: number, symbol: string][];
  marker_labels: Record<string, string>;
}

export interface CounterSeries {
  totals: [name: string, total: number][];
  group_by: string;
  columns: string[];
  changes: [step: number, column: number, row: number, amount: number][];
}

export interface RunViewModel {
  label: string;
  title: string;
  subtitle: string;
  clock: string;
  outcome: string;
  failure: string | null;
  notes: string[];
  explanation: string | null;
  forkable: boolean;
  steps: Step[];
  phases: [name: string, lastStep: number][];
  timeline: Timeline;
  scenes: Record<string, Scene>;
  counters: CounterSeries;
}

export interface PlayerModel {
  view: string;
  step: number;
  time: number;
  reveal: boolean;
  hidden_steps: number[];
  comparison: boolean;
  runs: RunViewModel[];
  counter_descriptions: Record<string, string>;
}

export interface Reply {
  request_id: string;
  run_index: number;
  run: string;
  step: number;
  error?: string;
  explanation?: string;
}

/** The part of a widget's model that the player uses. A saved page has no `send`. */
export interface WidgetModel {
  get(name: "payload"): string;
  on(event: string, listener: (reply: Reply) => void): void;
  off(event: string, listener: (reply: Reply) => void): void;
  send?(request_id: object): void;
}

/** One tab of the player. */
export interface View {
  element: HTMLElement;
  /** Draw the current playback state. */
  draw(): void;
  /** Force a full redraw on the next `draw`, after a change of size or theme. */
  invalidate?(): void;
  handleKey?(name: string): boolean;
}

/** Opens the fault menu of `node` beside `anchorRect`, which is in viewport coordinates. */
export type OpenFaultMenu = (node: number, anchorRect: DOMRect) => void;
