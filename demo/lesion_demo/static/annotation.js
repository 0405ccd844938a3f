// One photo's lesions while they are edited, with undo. Edits wait their turn, so none is lost.
// A lesion has a class `value`, a `mask` and its `path`, and the `box` and `points` that made it.
import { ask } from "./connection.js";
import { report } from "./view.js";

const NEAR = 0.5; // of a lesion's longer side: a click farther from its box starts another lesion
const [SAME_IOU, INSIDE] = [0.5, 0.8];
const MAX_POINTS = 40; // with more, a lesion goes on from its mask

const hitTester = document.createElement("canvas").getContext("2d");
const contains = ({ path }, [x, y]) => hitTester.isPointInPath(new Path2D(path), x, y, "evenodd");
const area = (box) => box[2] * box[3];
const sizeOf = (lesion) => area(lesion.mask.box);
const overlap = (a, b) =>
  [0, 1].reduce((product, n) => product * Math.max(0, Math.min(a[n] + a[n + 2], b[n] + b[n + 2]) - Math.max(a[n], b[n])), 1);
const gapTo = ({ mask: { box } }, point) =>
  Math.hypot(...point.map((at, n) => Math.max(0, box[n] - at, at - box[n] - box[n + 2]))) / Math.max(box[2], box[3]);

export function boxAround(points, margin = 0) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs) - margin, Math.min(...ys) - margin];
  return [left, top, Math.max(...xs) + margin - left, Math.max(...ys) + margin - top];
}

export class Annotation {
  #past = [];
  #future = [];
  #turn = Promise.resolve();
  pending = 0;
  onChange = () => {};

  constructor(photo, lesions, value) {
    const given = lesions.map((lesion) => ({ ...lesion, points: [], isFromMask: true, isUntouched: true }));
    // With no lesion selected, the next click or stroke starts one, of the class `value`.
    Object.assign(this, { photo, lesions: given, selected: given[0] ?? null, value: given[0]?.value ?? value });
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  /** As the server takes it, once every edit so far is done. */
  async label() {
    await this.#turn;
    return { photo: this.photo, lesions: this.lesions.map(({ value, mask }) => ({ value, mask })) };
  }

  /** A new lesion. It takes the place of one that the box is plainly meant to redo. */
  box(box) {
    return this.#inTurn(async () => {
      const isRedone = ({ value, mask, isUntouched }) => {
        const shared = overlap(box, mask.box);
        const isSame = shared > SAME_IOU * (area(box) + area(mask.box) - shared);
        return value === this.value && (isSame || (isUntouched && shared > INSIDE * area(mask.box)));
      };
      const added = await this.#prompted({ value: this.value, box, points: [] });
      if (added) this.#commit([...this.lesions.filter((lesion) => !isRedone(lesion)), added], added);
    });
  }

  click(point, isPositive) {
    return this.#inTurn(async () => {
      const under = this.#lesionAt(point);
      if (isPositive && this.selected && under && under !== this.selected) return this.#select(under);
      const near = [this.selected, ...this.lesions].find((lesion) => lesion && gapTo(lesion, point) <= NEAR);
      const target = isPositive ? this.selected && near : (under ?? near);
      if (!target && !isPositive) return;
      let lesion = target ?? { value: this.value, points: [] };
      if (lesion.points.length >= MAX_POINTS) lesion = { ...lesion, box: null, points: [], isFromMask: true };
      const pixel = point.map(Math.floor);
      const others = lesion.points.filter(([x, y]) => x !== pixel[0] || y !== pixel[1]);
      this.#replace([[target, await this.#prompted({ ...lesion, points: [...others, [...pixel, Number(isPositive)]] })]]);
    });
  }

  /** Later clicks correct the painted mask, and so leave the stroke as it is. */
  stroke(points, width, isErasing) {
    return this.#inTurn(async () => {
      const paint = async (lesion) => {
        const state = { photo: this.photo, mask: lesion?.mask, points, width, is_erasing: isErasing };
        const painted = await ask("edit/paint", state);
        return [lesion, painted && { ...painted, value: this.value, points: [], isFromMask: true }];
      };
      const reach = boxAround(points, width);
      const isCrossed = (lesion) => lesion.value === this.value && overlap(lesion.mask.box, reach);
      const changes = await Promise.all((isErasing ? this.lesions.filter(isCrossed) : [this.selected]).map(paint));
      this.#replace(changes.filter(([old, fresh]) => JSON.stringify(old?.mask) !== JSON.stringify(fresh?.mask)));
    });
  }

  selectAt = (point) => this.#inTurn(() => this.#select(this.#lesionAt(point) ?? this.selected));
  startLesion = () => this.#inTurn(() => this.#select(null));
  deleteSelected = () => this.#inTurn(() => this.selected && this.#replace([[this.selected, null]]));
  clear = () => this.#inTurn(() => this.lesions.length && this.#commit([], null));
  undo = () => this.#inTurn(() => this.#travel(this.#past, this.#future));
  redo = () => this.#inTurn(() => this.#travel(this.#future, this.#past));

  /** Of the selected lesion, and of new ones. */
  setClass(value) {
    return this.#inTurn(() => {
      if (this.selected && this.selected.value !== value) this.#replace([[this.selected, { ...this.selected, value }]]);
      this.value = value;
    });
  }

  #inTurn(edit) {
    this.pending += 1;
    this.onChange();
    const finish = () => {
      this.pending -= 1;
      this.onChange();
    };
    return (this.#turn = this.#turn.then(edit).catch(report).then(finish));
  }

  async #prompted({ value, box, points, mask, isFromMask }) {
    const found = await ask("edit/prompt", { photo: this.photo, points, ...(isFromMask ? { mask } : { box }) });
    return found && { ...found, value, box, points, isFromMask };
  }

  /** The smallest, which lies on top. */
  #lesionAt(point) {
    const under = this.lesions.filter((lesion) => !gapTo(lesion, point) && contains(lesion, point));
    return under.sort((a, b) => sizeOf(a) - sizeOf(b))[0];
  }

  #select(lesion) {
    this.selected = lesion;
    this.value = lesion?.value ?? this.value;
  }

  /** Each change is a lesion and what takes its place. Either may be missing. */
  #replace(changes) {
    if (!changes.some(([old, fresh]) => old || fresh)) return;
    const added = changes.map(([, fresh]) => fresh).filter(Boolean);
    const lesions = [...this.lesions.filter((lesion) => !changes.some(([old]) => old === lesion)), ...added];
    this.#commit(lesions, lesions.at(-1) ?? null);
  }

  #commit(lesions, selected) {
    this.#past.push([this.lesions, this.selected]);
    this.#future = [];
    this.lesions = lesions;
    this.#select(selected);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push([this.lesions, this.selected]);
    const [lesions, selected] = from.pop();
    this.lesions = lesions;
    this.#select(selected);
  }
}
