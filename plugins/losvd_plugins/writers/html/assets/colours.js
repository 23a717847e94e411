// A map's colour scale and its colour bar.

// Returns a map's values and colour limits. `share(value)` runs from 0 to 1 between the limits.
function colourScale(name) {
  const { scale } = layerOf(name).columns[name];
  const values = layerOf(name).mapped(name);
  const [least, most] = extent(values);
  let [low, high] = scale.limits;
  if (state.colours === "all" && least < most) {
    const middle = (low + high) / 2;
    const halfRange = Math.max(most - middle, middle - least);
    [low, high] = scale.diverging ? [middle - halfRange, middle + halfRange] : [least, most];
  }
  const stretch = scale.logarithmic ? Math.log : Number;
  const share = (value) => (stretch(value) - stretch(low)) / (stretch(high) - stretch(low));
  const palette = data.palettes[scale.palette];
  const colour = (value) =>
    Number.isNaN(share(value))
      ? data.noResult
      : palette[Math.round(clamp(share(value), 0, 1) * (palette.length - 1))];
  const isEmpty = values.every(Number.isNaN);
  return { ...scale, values, low, high, least, most, share, colour, palette, isEmpty };
}

function logarithmicTicks(low, high) {
  const decades = ticks([Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))], 1000).filter(
    Number.isInteger,
  );
  const within = (factors) =>
    decades
      .flatMap((power) => factors.map((factor) => factor * 10 ** power))
      .filter((x) => low <= x && x <= high);
  const found =
    [[1, 2, 5], [1, 3], [1]].map(within).find((places) => places.length <= 5) ?? within([1]);
  return found.length > 1 ? found : ticks([low, high], 3);
}

// Draws the colour bar. Where values lie beyond it, it ends in a triangle and states the extreme.
function drawColourBar(caption, column, scale) {
  if (scale.isEmpty) {
    add(caption, "p", {}, `${column.label} is not measured in any bin.`);
    return;
  }
  const bar = add(caption, "div", { class: "bar" });
  const { palette, low, high, least, most } = scale;
  add(bar, "div", { class: "ramp", style: `background: linear-gradient(90deg, ${palette})` });
  const beyond = [];
  if (scale.share(least) < -1e-6) {
    add(bar, "span", { class: "under", style: `border-right-color: ${palette[0]}` });
    beyond.push(`▼ down to ${rounded(least, 3)}`);
  }
  if (scale.share(most) > 1 + 1e-6) {
    add(bar, "span", { class: "over", style: `border-left-color: ${palette.at(-1)}` });
    beyond.push(`▲ up to ${rounded(most, 3)}`);
  }
  for (const value of scale.logarithmic ? logarithmicTicks(low, high) : ticks([low, high], 5)) {
    add(
      bar,
      "span",
      { class: "tick", style: `left: ${100 * scale.share(value)}%` },
      rounded(value, 5),
    );
  }
  add(
    caption,
    "p",
    { title: column.meaning },
    mapTitle(column) + (scale.logarithmic ? ", logarithmic" : ""),
  );
  add(caption, "p", { class: "beyond-bar" }, beyond.join(" "));
}
