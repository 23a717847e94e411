// A plot that can be zoomed and panned, and that describes the point under the mouse.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const MIN_DRAG = 5; // pixels
const RIGHT_MARGIN = 14; // pixels; leaves room for the last tick label
const MAX_ZOOM = 2000;

// Returns up to `most` round values in a range, or more if that would give fewer than two.
function ticks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
  const first = Math.ceil(low / step);
  const found = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, n) => (first + n) * step,
  );
  return found.length > 1 || most > 10 ? found : ticks([low, high], most + 1);
}

// The options are:
//   key: the part of the state that holds its zoom; charts that share it zoom together.
//   whole(): returns the full range of x and, for a map, that of y.
//   draw(): calls `axes`, and then draws.
//   describe(x, y), pick(x, y), step([right, up]): handle hovering, a click and an arrow key.
//   wholeNumbers: whether x has ticks only at integers.
//   takesWheel: whether the wheel zooms it even before it has been clicked.
class Chart {
  constructor(parent, name, label, options) {
    Object.assign(this, options);
    const attributes = { class: `chart ${name}`, tabindex: 0, role: "img", "aria-label": label };
    this.element = add(parent, "div", attributes);
    this.svg = add(this.element, "svg");
    this.listen();
    new ResizeObserver(() => this.drawnSize !== this.size && this.redraw()).observe(this.element);
  }

  get size() {
    return `${this.element.clientWidth} ${this.element.clientHeight}`;
  }

  get view() {
    return rangesIn(this.key, this.whole().length) ?? this.whole();
  }

  redraw() {
    this.drawnSize = this.size;
    if (this.element.clientWidth) this.draw();
  }

  // Clears the chart, and draws its frame. Without an `xLabel`, x has ticks but no numbers.
  axes(xRange, yRange, xLabel, yLabel, left = 52) {
    const { clientWidth: width, clientHeight: height } = this.element;
    const [right, top, bottom] = [width - RIGHT_MARGIN, 4, height - (xLabel ? 34 : 4)];
    Object.assign(this, { left, right, top, bottom, xRange, yRange });
    this.svg.replaceChildren();
    const box = { x: left, y: top, width: right - left, height: bottom - top };
    // The data go in a nested SVG element, which clips them to the frame.
    this.inside = add(this.svg, "svg", { ...box, viewBox: Object.values(box).join(" ") });
    let frame = `M${left} ${top}H${right}V${bottom}H${left}Z`;
    for (const x of ticks(xRange, Math.max(box.width / 65, 4))) {
      if (this.wholeNumbers && x % 1) continue;
      frame += `M${this.toX(x)} ${bottom}v-4`;
      if (xLabel)
        add(this.svg, "text", { class: "tick x", x: this.toX(x), y: bottom + 14 }, rounded(x, 7));
    }
    for (const y of ticks(yRange, Math.max(box.height / 35, 5))) {
      frame += `M${left} ${this.toY(y)}h4`;
      add(this.svg, "text", { class: "tick y", x: left - 4, y: this.toY(y) }, rounded(y, 6));
    }
    add(this.svg, "path", { class: "frame", d: frame });
    add(this.svg, "text", { class: "title", x: (left + right) / 2, y: height - 5 }, xLabel);
    const turned = { class: "title", x: -(top + bottom) / 2, y: 11, transform: "rotate(-90)" };
    add(this.svg, "text", turned, yLabel);
  }

  toX(x) {
    const [low, high] = this.xRange;
    return this.left + ((this.right - this.left) * (x - low)) / (high - low);
  }

  toY(y) {
    const [low, high] = this.yRange;
    return this.bottom + ((this.top - this.bottom) * (y - low)) / (high - low);
  }

  // Returns the data's x and y under the pointer.
  at({ clientX, clientY }) {
    const corner = this.element.getBoundingClientRect();
    const along = ([low, high], share) => low + share * (high - low);
    return [
      along(this.xRange, (clientX - corner.left - this.left) / (this.right - this.left)),
      along(this.yRange, (clientY - corner.top - this.bottom) / (this.top - this.bottom)),
    ];
  }

  // Draws a line, with a gap at each NaN.
  line(name, xs, ys) {
    const steps = ys.map((y, n) => {
      const pen = n && !Number.isNaN(ys[n - 1]) ? "L" : "M";
      return Number.isNaN(y) ? "" : `${pen}${this.toX(xs[n]).toFixed(2)} ${this.toY(y).toFixed(2)}`;
    });
    add(this.inside, "path", { class: name, d: steps.join("") });
  }

  band(name, xs, low, high) {
    this.line(name, [...xs, ...xs.toReversed()], [...low, ...high.toReversed()]);
  }

  // Shades ranges of x over the whole height.
  spans(name, ranges) {
    const boxes = ranges.map(
      ([low, high]) =>
        `M${this.toX(low)} ${this.top}H${this.toX(high)}V${this.bottom}H${this.toX(low)}Z`,
    );
    return ranges.length ? add(this.inside, "path", { class: name, d: boxes.join("") }) : null;
  }

  // Zooms to these ranges, shifted to lie within the full ones. The full range clears the zoom.
  show(ranges) {
    const whole = this.whole();
    const widths = ranges.map(([low, high], axis) => {
      const most = whole[axis][1] - whole[axis][0];
      return clamp((high - low) / most, 1 / MAX_ZOOM, 1) * most;
    });
    const ends = ranges.flatMap(([start], axis) => {
      const low = clamp(start, whole[axis][0], whole[axis][1] - widths[axis]);
      return [low, low + widths[axis]].map((end) => Number(end.toPrecision(7)));
    });
    change({ [this.key]: widths[0] > 0.999 * (whole[0][1] - whole[0][0]) ? null : ends });
  }

  zoom(factor, centre = this.view.map(([low, high]) => (low + high) / 2)) {
    this.show(
      this.view.map((ends, n) => ends.map((end) => centre[n] + (end - centre[n]) / factor)),
    );
  }

  listen() {
    const on = (name, act) => this.element.addEventListener(name, act, { passive: false });
    on("wheel", (event) => {
      const isWanted = this.takesWheel || event.ctrlKey || document.activeElement === this.element;
      // With nothing left to zoom out of, the wheel scrolls the page.
      if (!isWanted || (event.deltaY >= 0 && !state[this.key])) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(Math.exp(-clamp(pixels / 300, -1, 1)), this.at(event));
    });
    on("pointerdown", (event) => this.startDrag(event));
    on("pointermove", (event) => this.movePointer(event));
    on("pointerup", (event) => this.endDrag(event));
    on("pointercancel", () => (this.drag = null));
    on("pointerleave", (event) => showHover(event, ""));
    on("dblclick", () => change({ [this.key]: null }));
    on("keydown", (event) => this.pressKey(event));
  }

  startDrag(event) {
    if (event.button) return;
    this.element.setPointerCapture(event.pointerId);
    const pans = this.view.length > 1 || (state[this.key] && !event.shiftKey);
    this.drag = { start: event, view: this.view, pans, moved: false };
  }

  movePointer(event) {
    const { drag } = this;
    const [x, y] = this.at(event);
    const within = (value, [low, high]) => low <= value && value <= high;
    const isPointing = !drag && within(x, this.xRange) && within(y, this.yRange);
    showHover(event, isPointing ? this.describe(x, y) : "");
    if (!drag) return;
    const moved = Math.hypot(
      event.clientX - drag.start.clientX,
      event.clientY - drag.start.clientY,
    );
    drag.moved ||= moved > MIN_DRAG;
    if (!drag.moved) return;
    const start = this.at(drag.start);
    if (drag.pans) {
      this.show(drag.view.map((ends, n) => ends.map((end) => end + start[n] - [x, y][n])));
    } else {
      drag.shade?.remove();
      drag.shade = this.spans("selection", [[start[0], x]]);
    }
  }

  endDrag(event) {
    const { drag } = this;
    this.drag = null;
    if (!drag) return;
    drag.shade?.remove();
    if (!drag.moved) this.pick?.(...this.at(event));
    else if (!drag.pans && Math.abs(event.clientX - drag.start.clientX) > MIN_DRAG) {
      this.show([extent([drag.start, event].map((end) => this.at(end)[0]))]);
    }
  }

  pressKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 1 / MAX_ZOOM }[event.key];
    if (arrow && this.step) this.step(arrow);
    else if (arrow?.[0]) {
      this.show(
        this.view.map(([low, high]) =>
          [low, high].map((end) => end + (arrow[0] * (high - low)) / 4),
        ),
      );
    } else if (factor) this.zoom(factor);
    else return;
    showHover(event, "");
    event.preventDefault();
  }
}
