// Maps on the sky: north up, east left.

const MAX_OUTLINED = 1500; // bins

// Returns a canvas with a tile of stripes. A dark line beside a light one shows on any colour.
function stripes() {
  const tile = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
  const pen = tile.getContext("2d");
  ["#222", "#eee"].forEach((colour, shift) => {
    pen.fillStyle = colour;
    for (let x = 0; x < 7; x++) pen.fillRect((x + shift) % 7, 6 - x, 1, 1);
  });
  return tile;
}

// Returns the images that make up a quantity's map, and fills its caption.
function paintMap(name, caption) {
  caption.replaceChildren();
  if (name === "flags") {
    const [worst, colours] = [decode(data.worstFlag, Uint8Array), Object.values(data.flagColours)];
    for (const [flag, colour] of Object.entries(data.flagColours)) {
      add(caption, "span", { class: "swatch", style: `border-color: ${colour}` }, flag);
    }
    const borders = stars.outline(() => BINS <= MAX_OUTLINED);
    return { images: [stars.image((number) => colours[worst[number]])], borders, beyond: [] };
  }
  const [layer, scale] = [layerOf(name), colourScale(name)];
  drawColourBar(caption, layer.columns[name], scale);
  const images = [layer.image((number) => scale.colour(scale.values[number]))];
  const hatched = decode(data.hatched, Uint8Array);
  const painted = { scale, images, beyond: [] };
  if (layer === gas) images.unshift(stars.image(() => data.noResult));
  else if (hatched.includes(1))
    painted.hatched = stars.image((number) => hatched[number] && "#000000");
  if (layer === stars && BINS <= MAX_OUTLINED) {
    painted.beyond = [...scale.values.keys()].filter(
      (n) => Math.abs(scale.share(scale.values[n]) - 0.5) > 0.55,
    );
  }
  return painted;
}

function describePixel(name, pixel, scale) {
  const layer = layerOf(name);
  const number = layer.at(pixel);
  if (number < 0)
    return stars.at(pixel) < 0 ? "" : `${binName(stars.at(pixel))}: no line detected here`;
  const where = layer === gas ? `Gas bin ${number}` : binName(number);
  if (name === "flags") return `${where}: ${data.flags[number]}`;
  const column = layer.columns[name];
  const flags = layer === stars && flagsOf(number).length ? ` (${flagsOf(number).join(", ")})` : "";
  if (Number.isNaN(scale.values[number]))
    return `${where}: ${whyBlank(column, number) || "no value"}${flags}`;
  const value = column.perSpaxel
    ? `${withUnit(rounded(scale.values[number], 4), column)} per spaxel`
    : withUnit(measurement(layer.columns, name, number), column);
  return `${where}: ${column.label} = ${value}${flags}`;
}

function addMap(place, labels, outlines) {
  const figure = add(byId("maps"), "figure");
  const menu = addMenu(figure, place, labels);
  const box = data.sky.box.map((ends) => padded(ends, 0.02));
  let painted;

  // Returns the whole field, widened along one axis so that both have the same scale.
  function whole() {
    const room = [chart.element.clientWidth - 30 - RIGHT_MARGIN, chart.element.clientHeight - 38];
    const perPixel = Math.max(...box.map(([low, high], axis) => (high - low) / room[axis]));
    return box.map(([low, high], axis) =>
      [-1, 1].map((side) => (low + high + side * perPixel * room[axis]) / 2),
    );
  }

  function draw() {
    const [across, [low, high]] = chart.view;
    // The zoom in the URL may come from a window of another shape, so the height is recomputed.
    const [wide, tall] = whole().map((ends) => ends[1] - ends[0]);
    const half = ((across[1] - across[0]) * tall) / wide / 2;
    chart.axes(across, [(low + high) / 2 - half, (low + high) / 2 + half], "arcsec west", "", 30);
    drawSky(chart, canvas, painted, outlines.get(layerOf(menu.value)));
    for (const number of painted.beyond) {
      const [x, y] = [chart.toX(binValue("x", number)), chart.toY(binValue("y", number))];
      const tip = painted.scale.values[number] > painted.scale.high ? -6 : 6;
      add(chart.inside, "path", {
        class: "beyond",
        d: `M${x - 3.5} ${y - tip / 2}h7l-3.5 ${tip}Z`,
      });
    }
  }

  const chart = new Chart(figure, "map", "Map on the sky", {
    key: "sky",
    whole,
    draw,
    describe: (x, y) => describePixel(menu.value, stars.pixelAt(x, y), painted.scale),
    pick: (x, y) => choosePixel(stars.pixelAt(x, y)),
    step: (direction) => stepOnSky(layerOf(menu.value), direction),
  });
  const canvas = chart.element.insertBefore(document.createElement("canvas"), chart.svg);
  const caption = add(figure, "figcaption");
  const [wide, tall] = box.map(([low, high]) => high - low);
  chart.element.style.aspectRatio = clamp(wide / tall, 0.7, 1.8);
  watch(["maps", "colours"], () => (painted = paintMap(menu.value, caption)));
  watch(["maps", "colours", "sky", "bin", "gas"], () => chart.redraw());
  return chart;
}

// Draws a map's images, hatching, isophotes and the `chosen` outline under the chart's frame.
function drawSky(chart, canvas, painted, chosen) {
  const ratio = devicePixelRatio;
  canvas.width = ratio * chart.element.clientWidth;
  canvas.height = ratio * chart.element.clientHeight;
  const pen = canvas.getContext("2d");
  const [x0, y0] = [chart.toX(0), chart.toY(0)];
  const fromSky = new DOMMatrix()
    .scale(ratio)
    .multiply(new DOMMatrix([chart.toX(1) - x0, 0, 0, chart.toY(1) - y0, x0, y0]));
  const fromImage = fromSky.multiply(stars.toSky);
  pen.rect(
    ...[chart.left, chart.top, chart.right - chart.left, chart.bottom - chart.top].map(
      (x) => ratio * x,
    ),
  );
  pen.clip();
  pen.imageSmoothingEnabled = false;

  function drawImage(image, operation) {
    pen.globalCompositeOperation = operation;
    pen.setTransform(fromImage);
    pen.drawImage(image, 0, 0);
    pen.resetTransform();
    pen.globalCompositeOperation = "source-over";
  }

  function stroke(path, matrix, colour, width) {
    const placed = new Path2D();
    placed.addPath(path, matrix);
    Object.assign(pen, { strokeStyle: colour, lineWidth: ratio * width, lineCap: "square" });
    pen.stroke(placed);
  }

  if (painted.hatched) {
    pen.fillStyle = pen.createPattern(stripes(), "repeat");
    pen.fillStyle.setTransform(new DOMMatrix().scale(ratio));
    pen.fillRect(0, 0, canvas.width, canvas.height);
    drawImage(painted.hatched, "destination-in");
  }
  for (const image of painted.images.toReversed()) drawImage(image, "destination-over");
  if (painted.borders) stroke(painted.borders, fromImage, "#999", 0.5);
  stroke(new Path2D(data.sky.isophotes), fromSky, "#ffffff70", 1.6);
  stroke(new Path2D(data.sky.isophotes), fromSky, "#000", 0.6);
  stroke(chosen, fromImage, "#000", 3.5);
  stroke(chosen, fromImage, "#19e35a", 2);
}

function addMaps() {
  const mapped = Object.entries({ ...data.columns, ...data.gasColumns }).filter(
    ([, { scale }]) => scale,
  );
  const labels = {
    ...Object.fromEntries(mapped.map(([name, column]) => [name, column.label])),
    flags: "Flags",
  };
  const outlines = new Map();
  watch(["bin", "gas"], () => {
    for (const [layer, chosen] of [
      [stars, chosenBin()],
      [gas, chosenGasBin()],
    ]) {
      if (layer)
        outlines.set(
          layer,
          layer.outline((number) => number === chosen),
        );
    }
  });
  const [first] = chosenQuantities(Object.keys(labels)).map((_, place) =>
    addMap(place, labels, outlines),
  );
  byId("map-tools").hidden = false;
  byId("sky-in").addEventListener("click", () => first.zoom(2, stars.centre(chosenPixel())));
  byId("sky-out").addEventListener("click", () => first.zoom(0.5));
  byId("sky-whole").addEventListener("click", () => change({ sky: null }));
  const spanAll = byId("full-range");
  spanAll.addEventListener("change", () => change({ colours: spanAll.checked ? "all" : null }));
  watch(["colours"], () => (spanAll.checked = state.colours === "all"));
}
