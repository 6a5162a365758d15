// The difference between two lists of lines.
"use strict";

/** The longest run of pairs that rises in both places, given that it rises in the first. */
function longestRising(pairs) {
  const ends = [];
  for (const pair of pairs) {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ends[middle].pair[1] < pair[1]) low = middle + 1;
      else high = middle;
    }
    ends[low] = { pair, previous: ends[low - 1] };
  }
  const run = [];
  for (let link = ends.at(-1); link; link = link.previous) run.push(link.pair);
  return run.reverse();
}

/** Pairs the lines that both ranges have equally often or, failing that, at all. */
function anchors(before, after, [from, to, afterFrom, afterTo]) {
  const range = (start, end) => Array.from({ length: end - start }, (_, offset) => start + offset);
  const old = indexBy(range(from, to), (index) => [before[index]]);
  const now = indexBy(range(afterFrom, afterTo), (index) => [after[index]]);
  const shared = [...old]
    .filter(([line]) => now.has(line))
    .map(([line, places]) => [places, now.get(line)]);
  const even = shared.filter(([a, b]) => a.length === b.length);
  const pairs = (even.length ? even : shared).flatMap(([a, b]) =>
    a.slice(0, b.length).map((index, n) => [index, b[n]]),
  );
  return longestRising(pairs.sort((a, b) => a[0] - b[0]));
}

/**
 * A list of [index before, index after], with null on the side that lacks the line. As in a patience
 * diff, anchors divide the work, which so stays near n log n however much has changed.
 */
function compareLines(before, after) {
  const partner = new Array(before.length).fill(null);
  const ranges = [[0, before.length, 0, after.length]];
  while (ranges.length) {
    let [from, to, afterFrom, afterTo] = ranges.pop();
    while (from < to && afterFrom < afterTo && before[from] === after[afterFrom])
      partner[from++] = afterFrom++;
    while (from < to && afterFrom < afterTo && before[to - 1] === after[afterTo - 1])
      partner[--to] = --afterTo;
    if (from === to || afterFrom === afterTo) continue;
    const found = anchors(before, after, [from, to, afterFrom, afterTo]);
    for (const [index, afterIndex] of found) {
      partner[index] = afterIndex;
      ranges.push([from, index, afterFrom, afterIndex]);
      [from, afterFrom] = [index + 1, afterIndex + 1];
    }
    if (found.length) ranges.push([from, to, afterFrom, afterTo]);
  }

  const lines = [];
  let next = 0;
  partner.forEach((afterIndex, index) => {
    while (next < (afterIndex ?? 0)) lines.push([null, next++]);
    lines.push([index, afterIndex === null ? null : next++]);
  });
  while (next < after.length) lines.push([null, next++]);
  return lines;
}
