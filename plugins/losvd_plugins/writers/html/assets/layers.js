// The bin maps of the stars and of the gas, and the selected spaxel.

// One set of bins: an image of their `numbers`, their `columns`, and their `sizes` in spaxels.
class Layer {
  constructor(image, columns, sizes) {
    this.numbers = decode(image, Int32Array);
    this.columns = columns;
    this.sizes = decode(sizes);
    [this.rows, this.width] = data.sky.shape;
    this.toSky = new DOMMatrix(data.sky.matrix);
  }

  centre(pixel) {
    const [a, b, c, d, e, f] = data.sky.matrix;
    const [column, row] = [(pixel % this.width) + 0.5, Math.floor(pixel / this.width) + 0.5];
    return [a * column + c * row + e, b * column + d * row + f];
  }

  pixelAt(x, y) {
    const place = this.toSky.inverse().transformPoint({ x, y });
    const [column, row] = [Math.floor(place.x), Math.floor(place.y)];
    return column < 0 || column >= this.width || row < 0 || row >= this.rows
      ? -1
      : row * this.width + column;
  }

  at(pixel) {
    return this.numbers[pixel] ?? -1;
  }

  // Returns the binned pixel with the lowest `cost(x, y, bin)`, or -1 if no cost is finite.
  bestPixel(cost) {
    let [best, least] = [-1, Infinity];
    this.numbers.forEach((number, pixel) => {
      const value = number < 0 ? Infinity : cost(...this.centre(pixel), number);
      if (value < least) [best, least] = [pixel, value];
    });
    return best;
  }

  // Returns the borders of the bins that are `wanted`, in the image's pixels.
  outline(wanted) {
    const { numbers, width } = this;
    const sides = [];
    numbers.forEach((number, pixel) => {
      if (number < 0 || !wanted(number)) return;
      const [x, y] = [pixel % width, Math.floor(pixel / width)];
      if (x === 0 || numbers[pixel - 1] !== number) sides.push(`M${x} ${y}v1`);
      if (x === width - 1 || numbers[pixel + 1] !== number) sides.push(`M${x + 1} ${y}v1`);
      if (numbers[pixel - width] !== number) sides.push(`M${x} ${y}h1`);
      if (numbers[pixel + width] !== number) sides.push(`M${x} ${y + 1}h1`);
    });
    return new Path2D(sides.join(""));
  }

  // Returns a canvas with a pixel of `colourOf(bin)`, as "#rrggbb" or null, for each spaxel.
  image(colourOf) {
    const canvas = Object.assign(document.createElement("canvas"), {
      width: this.width,
      height: this.rows,
    });
    const picture = new ImageData(this.width, this.rows);
    const bytes = new DataView(picture.data.buffer);
    this.numbers.forEach((number, pixel) => {
      const colour = number < 0 ? null : colourOf(number);
      if (colour) bytes.setUint32(4 * pixel, parseInt(colour.slice(1), 16) * 256 + 255);
    });
    canvas.getContext("2d").putImageData(picture, 0, 0);
    return canvas;
  }

  // Returns what a column's map shows in each bin, with NaN where it is grey.
  mapped(name) {
    const { values, blank, perSpaxel } = this.columns[name];
    const isBlank = blank ? decode(blank, Uint8Array) : [];
    return decode(values).map((value, number) =>
      isBlank[number] ? NaN : value / (perSpaxel ? Math.max(this.sizes[number], 1) : 1),
    );
  }
}

const stars = data.sky && new Layer(data.sky.bins, data.columns, data.sizes);
const gas = data.sky?.gas && new Layer(data.sky.gas, data.gasColumns, data.gasSizes);
const layerOf = (name) => (Object.hasOwn(data.gasColumns, name) ? gas : stars);
const mapTitle = ({ label, unit, perSpaxel }) =>
  titled(
    perSpaxel ? { label: `${label} per spaxel`, unit: unit || "input's unit" } : { label, unit },
  );

// The pixel that was last clicked or stepped to.
let cursor = -1;

// Returns that pixel if it is in the chosen bins, and else the one nearest to the bin's centre.
function chosenPixel() {
  const number = chosenBin();
  const named =
    gas && /^\d+$/.test(state.gas) && state.gas < gas.sizes.length ? Number(state.gas) : -1;
  const [layer, wanted] = named < 0 ? [stars, number] : [gas, named];
  if (layer.at(cursor) !== wanted) {
    const [x0, y0] = ["x", "y"].map((name) => binValue(name, number) || 0);
    cursor = layer.bestPixel((x, y, bin) =>
      bin === wanted ? Math.hypot(x - x0, y - y0) : Infinity,
    );
  }
  return cursor;
}

const chosenGasBin = () => (gas ? gas.at(chosenPixel()) : -1);

function choosePixel(pixel) {
  const [bin, gasBin] = [stars.at(pixel), gas ? gas.at(pixel) : -1];
  if (bin < 0 && gasBin < 0) return;
  cursor = pixel;
  change({ bin: bin < 0 ? chosenBin() : bin, gas: gasBin < 0 ? null : gasBin });
}

// Goes to the nearest other bin in a direction on the sky, preferring one straight ahead.
function stepOnSky(layer, [right, up]) {
  const from = chosenPixel();
  const [x0, y0] = layer.centre(from);
  choosePixel(
    layer.bestPixel((x, y, bin) => {
      const ahead = (x - x0) * right + (y - y0) * up;
      const aside = Math.abs((x - x0) * up - (y - y0) * right);
      return bin !== layer.at(from) && ahead > 0.9 * aside ? ahead + 3 * aside : Infinity;
    }),
  );
}
