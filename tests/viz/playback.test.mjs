import assert from "node:assert/strict";
import { test } from "node:test";
import { computeAxisTicks, getRunningBars, Playback, zoomRange } from "../../mrlab/viz/static/playback.js";

function makeRun(times) {
  return {
    steps: times.map((time, index) => [time, `caption ${index}`, "", ""]),
    phases: [
      ["map", 2],
      ["sample", 1],
      ["reduce", 4],
    ],
    timeline: { duration: times.at(-1) },
    scenes: { data: {} },
  };
}

function makePlayback(options = {}) {
  const runs = [makeRun([0, 0, 3, 3, 6, 7]), makeRun([0, 0, 3, 4, 9, 12, 13])];
  return new Playback(
    { view: "data", step: 0, time: 0, reveal: true, hidden_steps: [], runs, ...options },
    () => {},
  );
}

test("goToStep clamps to the first and the last step", () => {
  const player = makePlayback();
  player.goToStep(-1);
  assert.equal(player.step, 0);
  player.goToStep(99);
  assert.deepEqual([player.step, player.time, player.caption], [5, 7, "caption 5"]);
});

test("goToTime selects the last step at or before the time", () => {
  const player = makePlayback();
  player.goToTime(3);
  assert.equal(player.step, 3);
  player.goToTime(5.5);
  assert.deepEqual([player.step, player.time], [3, 5.5]);
});

test("jumpToPhase visits the phase ends in time order, in both directions", () => {
  const player = makePlayback();
  const visited = [1, 1, 1, 1, -1, -1, -1, -1].map((direction) => {
    player.jumpToPhase(direction);
    return player.step;
  });
  assert.deepEqual(visited, [1, 2, 4, 5, 4, 2, 1, 0]);
});

test("steps after the initial step are unreachable until revealed", () => {
  const player = makePlayback({ step: 2, time: 3, reveal: false, hidden_steps: [1] });
  player.goToTime(7);
  assert.deepEqual([player.step, player.time, player.comparedIndexes], [2, 3, [0]]);
  player.goToStep(1);
  assert.match(player.caption, /hidden/);
  player.reveal();
  assert.equal(player.caption, "caption 1");
});

test("selectRun keeps the time, or goes to the last step", () => {
  const player = makePlayback();
  player.goToStep(4);
  player.selectRun(1);
  assert.deepEqual([player.step, player.time], [3, 6]);
  player.goToStep(6);
  player.selectRun(0);
  assert.equal(player.step, 5);
});

test("a comparison opens at the end of its last run", () => {
  const player = makePlayback({ comparison: true });
  assert.deepEqual([player.runIndex, player.step, player.time], [1, 6, 13]);
});

test("following a key shows its links and previews its later shapes", () => {
  const player = makePlayback({ step: 2 });
  const shapes = [
    { start_step: 1, end_step: 9, transient: true, keys: [7] },
    { start_step: 4, end_step: 9, preview_step: 0, keys: [7] },
    { start_step: 4, end_step: 9, preview_step: 0, keys: [8] },
    { start_step: 0, end_step: 2, keys: [7] },
  ];
  const getVisibilities = () => shapes.map((shape) => player.getVisibility(shape));
  assert.deepEqual(getVisibilities(), ["absent", "absent", "absent", "absent"]);
  player.followKey(7);
  assert.deepEqual(getVisibilities(), ["present", "preview", "absent", "absent"]);
});

test("getRunningBars orders events with equal times by step", () => {
  const bars = [
    [0, 0, 3, "first", 0, 0, 3, 1, 2],
    [0, 3, 6, "second", 0, 0, 6, 4, 5],
  ];
  const getRunningLabel = ([time, step]) => getRunningBars({ bars }, time, step).get(0)?.[3];
  assert.deepEqual(
    [
      [0, 0],
      [0, 1],
      [3, 2],
      [3, 4],
    ].map(getRunningLabel),
    [undefined, "first", undefined, "second"],
  );
});

test("zoomRange keeps the anchor fixed and clamps to the run", () => {
  assert.deepEqual(zoomRange([0, 100], 2, 20, 100), [10, 60]);
  assert.deepEqual(zoomRange([80, 100], 0.5, 80, 100), [60, 100]);
  assert.deepEqual(zoomRange([10, 60], 0, 20, 100), [0, 100]);
});

test("computeAxisTicks returns round times", () => {
  assert.deepEqual(computeAxisTicks([0, 7.1], 4), [0, 2, 4, 6]);
  assert.deepEqual(computeAxisTicks([0.25, 0.6], 4), [0.3, 0.4, 0.5, 0.6]);
});
