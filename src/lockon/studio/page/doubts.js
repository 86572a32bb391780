// Going through the doubtful stretches of all targets, the worst first.
import { counted } from "./dom.js";

export class Doubts {
  #visited = [];

  /** The worst that has not been visited, with its rank. After the last, they begin again. */
  next(targets) {
    const doubts = targets.flatMap(target => target.spans.doubts.map(doubt => ({ ...doubt, key: target.key })));
    doubts.sort((a, b) => b.lost - a.lost || b.weight - a.weight || a.first - b.first);
    const isNew = doubt => !this.#visited.some(({ key, first, last }) => key === doubt.key && first === doubt.first && last === doubt.last);
    if (!doubts.some(isNew)) this.#visited = [];
    const rank = doubts.findIndex(isNew);
    if (rank < 0) return null;
    this.#visited.push(doubts[rank]);
    const { first, last } = doubts[rank];
    return { ...doubts[rank], label: `Doubt ${rank + 1} of ${doubts.length}: ${counted(last - first + 1, "frame")} from ${first}` };
  }
}
