// The selected bin's spectrum, fit and residuals and, for a decomposition, its two components.

const STATUS = { fitted: 0, masked: 1, outliers: 2, outside: 3 };
const SPEED_OF_LIGHT = 299792.458;
const LETTER_WIDTH = 6; // pixels, of a line's label

// Returns the pixels that a bin's fit covers, as arrays by name.
function readSpectrum(place) {
  const { observed, toRest, curves, residual, status, components, afterGap } = data.spectra;
  const factor = valueAt(toRest, place, Float64Array);
  const [flux, model, stars = model] = unpack(curves, place);
  const [first = [], second = []] = components ? unpack(components, place) : [];
  const whole = {
    rest: observed.map((wavelength) => factor * wavelength),
    status: decode(status, Uint8Array, place * observed.length, observed.length),
    residual: unpack(residual, place)[0],
    ...{ flux, model, stars, first, second },
  };
  // An index of -1 puts a NaN in each gap, so that no line is drawn across it.
  const [gaps, pixels] = [new Set(afterGap), []];
  whole.status.forEach((code, pixel) => {
    if (code === STATUS.outside) return;
    if (pixels.length && (gaps.has(pixel) || pixels.at(-1) !== pixel - 1)) pixels.push(-1);
    pixels.push(pixel);
  });
  return Object.fromEntries(
    Object.entries(whole).map(([name, values]) => [
      name,
      pixels.map((pixel) => values[pixel] ?? NaN),
    ]),
  );
}

// Returns the part of a spectrum in a range of wavelength, with a pixel more on each side.
function within(spectrum, [low, high]) {
  const start = Math.max(
    spectrum.rest.findLastIndex((at) => at < low),
    0,
  );
  const stop = spectrum.rest.findIndex((at) => at > high) + 1 || Infinity;
  return Object.fromEntries(
    Object.entries(spectrum).map(([name, values]) => [name, values.slice(start, stop)]),
  );
}

function shadeUnfitted(chart, { rest, status }) {
  const edge = (n, side) => (rest[n] + (rest[n + side] || rest[n])) / 2;
  for (const name of ["masked", "outliers"]) {
    const runs = [];
    status.forEach((code, n) => {
      if (code !== STATUS[name]) return;
      if (status[n - 1] !== code) runs.push([edge(n, -1), 0]);
      runs.at(-1)[1] = edge(n, 1);
    });
    chart.spans(name, runs);
  }
}

// Names the bin's emission lines and the main absorption features, as far as there is room.
function nameLines(chart, number, { rest }) {
  const shifted = (at, name) => at * Math.exp((binValue(name, number) || 0) / SPEED_OF_LIGHT);
  const isDetected = (name) => binValue(name, number) > 3 * binValue(`${name}_err`, number);
  const emission = hasGas(number)
    ? data.spectra.emission.filter((line) => isDetected(line[2]))
    : [];
  const asEmission = emission.map(([name, at]) => [name, shifted(at, "gas_v")]);
  const asAbsorption = data.spectra.absorption
    .filter(([name]) => hasStars(number) && !emission.some((line) => line[0] === name))
    .map(([name, at]) => [name, shifted(at, "v")]);
  const taken = [];
  for (const [name, at] of [
    ...asEmission.slice(0, 1),
    ...asAbsorption.slice(0, 2),
    ...asEmission.slice(1),
    ...asAbsorption.slice(2),
  ]) {
    const [x, half] = [chart.toX(at), (LETTER_WIDTH * name.length) / 2 + 3];
    const isCovered = rest.some((here, n) => here <= at && at < rest[n + 1]);
    if (!isCovered || x < chart.left + 4 || x > chart.right - 4) continue;
    const middle = clamp(x, chart.left + half, chart.right - half);
    if (taken.some(([other, otherHalf]) => Math.abs(middle - other) < half + otherHalf)) continue;
    taken.push([middle, half]);
    chart.inside.prepend(
      add(chart.inside, "path", { class: "feature", d: `M${x} ${chart.top + 16}V${chart.bottom}` }),
    );
    add(chart.inside, "text", { class: "line-name", x: middle, y: chart.top + 12 }, name);
  }
}

// Returns the flux range to plot. Emission lines are included only once the user has zoomed in.
function fluxRange({ flux, model, stars, status }) {
  const isZoomed = Boolean(rangesIn("spectrum"));
  const starlight = flux.map((value, n) => {
    const emission = model[n] - stars[n];
    return status[n] === STATUS.fitted && (isZoomed || emission < 0.5)
      ? value - (isZoomed ? 0 : emission)
      : NaN;
  });
  const [low, high] = padded(extent([...starlight, ...stars, ...(isZoomed ? model : [])]));
  return [low, high + 0.1 * (high - low)];
}

function addSpectrum() {
  let spectrum = readSpectrum(0);
  const wavelengthLabel = "Rest wavelength in air (Å)";

  function describe(x) {
    const distances = spectrum.rest.map((at) => Math.abs(at - x));
    const n = distances.indexOf(extent(distances)[0]);
    const { rest, flux, model, residual, status } = spectrum;
    const remark =
      { [STATUS.masked]: " (masked)", [STATUS.outliers]: " (an outlier)" }[status[n]] ?? "";
    const values = Number.isNaN(flux[n])
      ? "no data"
      : `data ${flux[n].toFixed(3)}, residual ${residual[n].toFixed(1)}σ`;
    return `${rest[n].toFixed(1)} Å: fit ${model[n].toFixed(3)}, ${values}${remark}`;
  }

  function addPanel(name, label, draw) {
    const chart = new Chart(byId("spectra"), name, label, {
      key: "spectrum",
      takesWheel: true,
      whole: () => [extent(spectrum.rest)],
      draw: () => draw(chart, chart.view[0], within(spectrum, chart.view[0])),
      describe,
    });
    watch(["bin", "spectrum"], () => chart.redraw());
  }

  watch(["bin"], () => {
    const place = valueAt(data.spectra.place, chosenBin(), Int32Array);
    if (place < 0) return;
    spectrum = readSpectrum(place);
    byId("spectra").hidden = !spectrum.rest.length;
    addCloseUps(spectrum);
    explainSpectrum(place);
  });
  addPanel("spectrum", "Spectrum and fit", (chart, range, part) => {
    chart.axes(range, fluxRange(part), "", "Flux / median");
    shadeUnfitted(chart, part);
    chart.line("data", part.rest, part.flux);
    chart.line("stars", part.rest, part.stars);
    chart.line("fit", part.rest, part.model);
    nameLines(chart, chosenBin(), part);
  });
  if (data.spectra.components) {
    addPanel("components", "The components' spectra", (chart, range, { rest, first, second }) => {
      chart.axes(range, padded(extent([...first, ...second])), "", "Flux / median");
      [first, second].forEach((flux, n) => chart.line(`curve component${n + 1}`, rest, flux));
    });
  }
  addPanel("residual", "Residuals", (chart, range, part) => {
    const fitted = part.residual.filter((_, n) => part.status[n] === STATUS.fitted);
    const limit = 1.15 * extent([3, ...fitted.map(Math.abs)])[1];
    chart.axes(range, [-limit, limit], wavelengthLabel, "Residual / error");
    shadeUnfitted(chart, part);
    chart.line("data", part.rest, part.residual);
    chart.line("fit", range, [0, 0]);
  });
}

// Offers a button for each well-known feature that the spectrum covers.
function addCloseUps({ rest }) {
  const buttons = byId("close-ups");
  const offer = (name, range) =>
    add(buttons, "button", {}, name).addEventListener("click", () => change({ spectrum: range }));
  buttons.replaceChildren();
  offer("Whole spectrum", null);
  for (const [low, high, name] of data.spectra.closeUps) {
    if (rest.some((at) => Math.abs(at - (low + high) / 2) < (high - low) / 8))
      offer(name, [Math.floor(low), Math.ceil(high)]);
  }
}

function explainSpectrum(place) {
  const { averaged, median, unit, note, components, curves } = data.spectra;
  const help = byId("spectrum-help");
  help.replaceChildren();
  const keys = {
    data: "data",
    fit: "fit",
    stars: hasStars(chosenBin()) ? "stars alone" : "continuum",
    masked: "masked",
    outliers: "outliers",
  };
  if (curves.count < 3) delete keys.stars;
  if (components) Object.assign(keys, { component1: "component 1", component2: "component 2" });
  for (const [name, text] of Object.entries(keys))
    add(help, "span", { class: `swatch key-${name}` }, text);
  help.append(
    [
      `The median flux is ${withUnit(rounded(valueAt(median, place), 4), { unit: unit || "in the input's unit" })}.`,
      averaged > 1 ? `To keep this page small, up to ${averaged} pixels are averaged.` : "",
      note,
    ].join(" "),
  );
}
