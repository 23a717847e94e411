"use strict";

const byId = (id) => document.getElementById(id);
const fit = JSON.parse(byId("payload").textContent);
const BLANK = 65535;
const UNFITTED = { masked: 1, outliers: 2 };
const OUTSIDE = 3;

// Text only ever enters the page as text nodes, so no name can become markup.
function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Returns `count` values of a typed array in base 64, from `start` on, decoding no others.
function decode(text, Type, start, count) {
  const [first, stop] = [start, start + count].map((index) => index * Type.BYTES_PER_ELEMENT);
  const bytes = atob(text.slice(4 * Math.floor(first / 3), 4 * Math.ceil(stop / 3)));
  const wanted = bytes.slice(first % 3, (first % 3) + stop - first);
  return Array.from(new Type(Uint8Array.from(wanted, (c) => c.charCodeAt(0)).buffer));
}

const valueAt = (text, place, Type = Float32Array) => decode(text, Type, place, 1)[0];

// Returns a fitted bin's range, and its curves of equal length with NaN at bad pixels.
function unpack({ length, count, low, high, levels }, place) {
  const [bottom, top] = [valueAt(low, place), valueAt(high, place)];
  const curves = Array.from({ length: count }, (_, curve) =>
    decode(levels, Uint16Array, (place * count + curve) * length, length).map((level) =>
      level === BLANK ? NaN : bottom + ((top - bottom) * level) / (BLANK - 1),
    ),
  );
  return { range: [bottom, top], curves };
}

const rounded = (value, digits) => String(Number(value.toPrecision(digits)));

function ticks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

// Clears an SVG, draws its axes, and returns functions that draw in the data's coordinates.
function chart(svg, [width, height], xRange, yRange, xLabel, yLabel) {
  const [left, right, top, bottom] = [58, width - 14, 8, height - (xLabel ? 42 : 4)];
  const toX = (x) => left + ((right - left) * (x - xRange[0])) / (xRange[1] - xRange[0]);
  const toY = (y) => bottom + ((top - bottom) * (y - yRange[0])) / (yRange[1] - yRange[0]);
  const label = (x, y, anchor, text, more = {}) =>
    add(svg, "text", { x, y, "text-anchor": anchor, ...more }, text);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  let frame = `M${left} ${top}H${right}V${bottom}H${left}Z`;
  for (const x of ticks(xRange, width / 80)) {
    frame += `M${toX(x)} ${bottom}v-5`;
    if (xLabel) label(toX(x), bottom + 17, "middle", rounded(x, 6));
  }
  for (const y of ticks(yRange, 5)) {
    frame += `M${left} ${toY(y)}h5`;
    label(left - 5, toY(y) + 4, "end", rounded(y, 6));
  }
  add(svg, "path", { class: "frame", d: frame });
  label((left + right) / 2, height - 5, "middle", xLabel);
  label(-(top + bottom) / 2, 13, "middle", yLabel, { transform: "rotate(-90)" });

  function line(name, xs, ys) {
    const steps = ys.map((y, index) => {
      const pen = index && !Number.isNaN(ys[index - 1]) ? "L" : "M";
      return Number.isNaN(y) ? "" : `${pen}${toX(xs[index]).toFixed(2)} ${toY(y).toFixed(2)}`;
    });
    add(svg, "path", { class: name, d: steps.join("") });
  }
  return {
    toX,
    toY,
    line,
    band: (name, xs, low, high) =>
      line(name, [...xs, ...[...xs].reverse()], [...low, ...[...high].reverse()]),
    span: (name, [start, end]) =>
      add(svg, "path", { class: name, d: `M${toX(start)} ${top}H${toX(end)}V${bottom}H${toX(start)}Z` }),
  };
}

function drawLosvd(place) {
  const { range, curves } = unpack(fit.losvd, place);
  // The axis that all bins share can be far wider than this bin's own grid.
  const [first, last] = ["findIndex", "findLastIndex"].map((find) => curves[4][find]((y) => y > 0));
  const [velocity, mean, low68, high68, low98, high98] = [fit.velocity, ...curves].map((values) =>
    values.slice(Math.max(first - 1, 0), last + 2),
  );
  const axes = chart(byId("losvd"), [460, 330], [velocity[0], velocity.at(-1)],
    [0, 1.05 * range[1]], "Velocity (km/s)", "Fraction of the light per 100 km/s");
  axes.band("band98", velocity, low98, high98);
  axes.band("band68", velocity, low68, high68);
  axes.line("mean", velocity, mean);
}

// Draws a window of the stars, or the pixels around some lines, if the bin has any of them.
function drawChart(shown, place) {
  const { length } = shown.curves;
  const status = decode(shown.status, Uint8Array, place * length, length);
  const first = valueAt(shown.first, place, Int32Array);
  const toRest = valueAt(shown.toRest, place, Float64Array);
  const rest = status.map((_, index) => {
    const start = first + index * shown.joined;
    const joined = fit.wavelength.slice(start, start + shown.joined);
    return (toRest * (joined[0] + joined.at(-1))) / 2;
  });
  const inside = rest.filter((_, index) => status[index] !== OUTSIDE);
  if (inside.length < 2) return;
  const [span, step] = [[inside[0], inside.at(-1)], inside[1] - inside[0]];
  const [spectrum, residual] = [unpack(shown.curves, place), unpack(shown.residual, place)];
  // A curve stops at the gap between two arms.
  const broken = (ys) => ys.map((y, index) => (rest[index] - rest[index - 1] > 5 * step ? NaN : y));

  const figure = add(byId(shown.title ? "lines" : "windows"), "figure");
  if (shown.title) add(figure, "figcaption", {}, shown.title);
  const width = shown.title ? 350 : 720;
  const picture = (name, label) =>
    add(figure, "svg", { class: name, role: "img", "aria-label": label });
  const upper = chart(picture("spectrum", "Spectrum and fit"), [width, shown.title ? 150 : 210],
    span, spectrum.range, "", "Flux / median");
  const lower = chart(picture("residual", "Residuals"), [width, 140], span, residual.range,
    "Rest wavelength in air (Å)", "Residual / error");
  for (const [name, code] of Object.entries(UNFITTED)) {
    status.forEach((value, index) => {
      if (value !== code || status[index - 1] === code) return;
      let last = index;
      while (status[last + 1] === code) last += 1;
      const ends = [Math.max(rest[index] - step / 2, span[0]), Math.min(rest[last] + step / 2, span[1])];
      for (const axes of [upper, lower]) axes.span(name, ends);
    });
  }
  const [flux, model, stars] = spectrum.curves.map(broken);
  upper.line("data", rest, flux);
  if (stars) upper.line("stars", rest, stars);
  upper.line("fit", rest, model);
  lower.line("data", rest, broken(residual.curves[0]));
  lower.line("fit", span, [0, 0]);
}

function drawNumbers(place) {
  byId("numbers").replaceChildren();
  for (const { name, unit, decimals, values } of fit.numbers) {
    const numbers = values.map((text) => valueAt(text, place));
    if (Number.isNaN(numbers[0])) continue;
    const texts = numbers.map((x) => (decimals === null ? rounded(x, 4) : x.toFixed(decimals)));
    const row = add(byId("numbers"), "tr");
    add(row, "th", {}, name);
    add(row, "td", { "data-name": name }, `${texts.join(" ± ")} ${unit}`.trim());
  }
}

function show(number) {
  const place = fit.place[number];
  if (place === undefined) return;
  byId("bin-title").textContent = `Bin ${number}`;
  byId("bin-number").value = number;
  for (const outline of document.querySelectorAll(".chosen")) {
    outline.setAttribute("d", fit.paths[number]);
  }
  markPoints();
  byId("flags").replaceChildren();
  for (const flag of fit.flags[number].split(",").filter((name) => name in fit.meanings)) {
    const reason = fit.notes[number] || fit.meanings[flag];
    add(byId("flags"), "p", { class: "warning" }, `${flag}: ${reason}`);
  }
  byId("result").hidden = place < 0;
  if (place < 0) return;
  drawNumbers(place);
  drawLosvd(place);
  for (const id of ["windows", "lines"]) byId(id).replaceChildren();
  for (const shown of fit.charts) drawChart(shown, place);
  document.dispatchEvent(new CustomEvent("bin", { detail: place }));
}

function drawKey(caption, map) {
  caption.replaceChildren();
  if (map.key) {
    map.key.forEach((flag, shade) =>
      add(caption, "span", { class: "swatch", style: `border-color: ${map.palette[shade]}` }, flag),
    );
    return;
  }
  const ramp = `background: linear-gradient(90deg, ${map.palette.slice(0, -1)})`;
  add(caption, "div", { class: "ramp", style: ramp });
  const ends = add(caption, "div", { class: "ends" });
  const [low, high] = map.limits;
  if (map.logarithmic) {
    for (const value of [low, Math.sqrt(low * high), high]) add(ends, "span", {}, rounded(value, 2));
    return;
  }
  const decimals = Math.max(0, 1 - Math.floor(Math.log10((high - low) / 2)));
  for (const value of [low, (low + high) / 2, high]) {
    // Rounding twice drops the sign of a negative zero.
    add(ends, "span", {}, Number(value.toFixed(decimals)).toFixed(decimals));
  }
}

function addMap(first, box) {
  const figure = add(byId("maps"), "figure");
  const menu = add(figure, "select", { "aria-label": "Quantity" });
  for (const [name, { unit, logarithmic }] of Object.entries(fit.maps)) {
    const label = `${name}${logarithmic ? " per spaxel" : ""}${unit ? ` (${unit})` : ""}`;
    add(menu, "option", { value: name }, label);
  }
  // The outline has a layer of its own, so that a click does not repaint every bin.
  const layers = add(figure, "div", { class: "layers" });
  const [svg, overlay] = ["bins", "overlay"].map((name) =>
    add(layers, "svg", { class: name, viewBox: box.join(" ") }),
  );
  const shapes = fit.paths.map((d, number) => add(svg, "path", { d, "data-bin": number }));
  const hatching = add(svg, "path", {
    class: "hatching",
    d: fit.marked.map((number) => fit.paths[number]).join(""),
  });
  const [height, width] = fit.grid?.shape ?? [0, 0];
  const transform = `matrix(${fit.grid?.matrix ?? [1, 0, 0, 1, 0, 0]})`;
  const picture = add(overlay, "image", { width, height, transform });
  for (const name of ["halo", "isophotes"]) add(overlay, "path", { class: name, d: fit.isophotes });
  add(overlay, "path", { class: "chosen" });
  const caption = add(figure, "figcaption");

  function paint() {
    const map = fit.maps[menu.value];
    const shades = decode(map.shades, Uint8Array, 0, shapes.length);
    shapes.forEach((shape, number) => {
      shape.setAttribute("fill", map.palette[shades[number]]);
      shape.setAttribute("stroke", map.key ? "#999" : map.palette[shades[number]]);
    });
    hatching.toggleAttribute("hidden", Boolean(map.key || map.picture));
    picture.toggleAttribute("hidden", !map.picture);
    if (map.picture) picture.setAttribute("href", `data:image/png;base64,${map.picture}`);
    drawKey(caption, map);
  }
  menu.value = first;
  menu.addEventListener("change", paint);
  svg.addEventListener("click", (event) => show(Number(event.target.dataset.bin)));
  paint();
}

function markPoints() {
  for (const point of document.querySelectorAll(".point")) {
    point.classList.toggle("picked", point.dataset.bin === byId("bin-number").value);
  }
}

// A long slit has a profile where a field has a map.
function addProfile(first) {
  const { offsets, columns } = fit.slit;
  const figure = add(byId("maps"), "figure");
  const menu = add(figure, "select", { "aria-label": "Quantity" });
  for (const name of Object.keys(columns)) add(menu, "option", { value: name }, name);
  const svg = add(figure, "svg", { role: "img", "aria-label": "Profile along the slit" });
  const padded = (values) => {
    const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
    const margin = 0.06 * (high - low) || 1;
    return [low - margin, high + margin];
  };

  function paint() {
    const [values, errors] = ["values", "errors"].map((part) =>
      decode(columns[menu.value][part], Float32Array, 0, offsets.length),
    );
    const ends = values.map((value, number) => [value - errors[number], value + errors[number]]);
    const { toX, toY } = chart(svg, [400, 230], padded(offsets),
      padded(ends.flat().filter(Number.isFinite)), "Offset along the slit (arcsec)",
      fit.maps[menu.value].unit);
    values.forEach((value, number) => {
      if (!Number.isFinite(value)) return;
      const kind = fit.flags[number] === "ok" ? "point" : "point flagged";
      const [point, x] = [add(svg, "g", { class: kind, "data-bin": number }), toX(offsets[number])];
      add(point, "path", { d: `M${x} ${ends[number].map(toY).join("V")}` });
      add(point, "circle", { cx: x, cy: toY(value), r: 4 });
    });
    markPoints();
  }
  menu.value = first;
  menu.addEventListener("change", paint);
  svg.addEventListener("click", (event) => show(Number(event.target.parentNode.dataset.bin)));
  paint();
}

function addProfiles() {
  byId("maps").classList.add("profiles");
  fit.firstMaps.filter((name) => name in fit.slit.columns).forEach(addProfile);
  byId("map-help").textContent =
    "Click a point on any profile. Flagged bins are hollow, and values that are mostly the " +
    "prior's are left out. Velocities are those of the table.";
}

function addMaps() {
  const [width, height] = [0, 1].map((axis) => fit.high[axis] - fit.low[axis]);
  const unit = Math.max(width, height) / 50;
  const box = [fit.low[0] - unit, -fit.high[1] - unit, width + 2 * unit, height + 2 * unit];
  const pattern = { width: 1.4 * unit, height: unit, patternTransform: "rotate(45)" };
  for (const [name, value] of Object.entries(pattern)) byId("hatch").setAttribute(name, value);
  // A dark line beside a light one shows on any colour.
  ["#222", "#eee"].forEach((fill, n) =>
    add(byId("hatch"), "rect", { x: (n * unit) / 8, width: unit / 8, height: unit, fill }),
  );
  fit.firstMaps.forEach((name) => addMap(name, box));
  byId("map-help").textContent = [
    fit.onSky
      ? `North is up and east is left; the field is ${rounded(width, 3)} by ${rounded(height, 3)} arcsec.`
      : "These spectra have no positions: each tile is one of them, in reading order.",
    "Click a bin on any map. Flagged bins are hatched, and those with no value are grey.",
    `The maps' velocities are about ${fit.vSys.toFixed(1)} km/s, the ${fit.onSky ? "systemic one" : "median"}.`,
    fit.grid ? "The gas is mapped on its own bins; a click shows the stars' bin there." : "",
    fit.sharedFlags.length ? `All bins are flagged ${fit.sharedFlags.join(", ")}.` : "",
  ].join(" ");
}

byId("field").hidden = byId("chooser").hidden = fit.place.length === 1;
byId("bin-number").max = fit.place.length - 1;
byId("bin-number").addEventListener("input", (event) => show(event.target.valueAsNumber));
const mostJoined = Math.max(...fit.charts.map(({ joined }) => joined));
byId("joined").textContent =
  mostJoined > 1 ? `To keep this page small, up to ${mostJoined} pixels are averaged.` : "";
if (fit.slit) addProfiles();
else if (fit.place.length > 1) addMaps();
show(fit.first);
