// Plots of columns with error bars, against position on a slit, spectrum number or radius.

// A point whose error is over NOISY times the median error does not set the range of the plot,
// unless it differs from the median value by more than SIGNIFICANT sigma.
const NOISY = 3;
const SIGNIFICANT = 5;

// The options are `along`, the x of each row; its `xLabel`; `nameOf(row)`; and for rows that can
// be chosen, `chosen()`, `choose(row)` and `isFlagged(row)`.
function addSeries(offered, options) {
  const labels = Object.fromEntries(offered.map((name) => [name, titled(data.columns[name])]));
  byId("maps").classList.add("profiles");
  chosenQuantities(offered).forEach((_, place) => {
    const figure = add(byId("maps"), "figure");
    addOneSeries(figure, addMenu(figure, place, labels), options);
  });
}

function addOneSeries(
  figure,
  menu,
  { along, xLabel, nameOf, chosen, choose, isFlagged, wholeNumbers },
) {
  let points = [];

  function draw() {
    const column = data.columns[menu.value];
    const errors = data.columns[`${menu.value}_err`];
    const spreads = errors ? decode(errors.values) : [];
    // A column with a skewed posterior has its own 68% limits, which replace the symmetric error.
    const [lows, highs] = ["lo68", "hi68"].map((end) =>
      decode(data.columns[`${menu.value}_${end}`]?.values ?? ""),
    );
    const barOf = ({ row, y, error }) => [lows[row] ?? y - error, highs[row] ?? y + error];
    const blank = column.prior ? decode(column.prior, Uint8Array) : [];
    const [range] = chart.view;
    points = Array.from(decode(column.values), (y, row) => ({
      row,
      x: along[row],
      y,
      error: spreads[row] || 0,
    })).filter(
      ({ row, x, y }) => Number.isFinite(y) && !blank[row] && range[0] <= x && x <= range[1],
    );
    const [usual, middle] = ["error", "y"].map(
      (name) => Float64Array.from(points, (point) => point[name]).sort()[points.length >> 1],
    );
    const setsRange = ({ y, error }) =>
      error <= NOISY * usual || Math.abs(y - middle) > SIGNIFICANT * error;
    const ends = points.filter(setsRange).flatMap(barOf);
    chart.axes(range, padded(extent(ends)), xLabel, titled(column));
    const paths = { point: "", "point flagged": "", "point picked": "" };
    for (const point of points) {
      const [x, y] = [chart.toX(point.x), chart.toY(point.y)];
      // A point beyond the range is a triangle at its edge.
      const shown = clamp(y, chart.top + 5, chart.bottom - 5);
      const mark =
        Math.abs(y - shown) > 5
          ? `M${x - 4} ${shown}h8l-4 ${5 * Math.sign(y - shown)}Z`
          : `M${x - 3} ${y}a3 3 0 1 0 6 0a3 3 0 1 0 -6 0`;
      const bar = `M${x} ${barOf(point)
        .map((end) => chart.toY(end))
        .join("V")}`;
      paths[isFlagged?.(point.row) ? "point flagged" : "point"] += bar + mark;
      if (point.row === chosen?.())
        paths["point picked"] = `M${x - 7} ${shown}a7 7 0 1 0 14 0a7 7 0 1 0 -14 0`;
    }
    for (const [name, d] of Object.entries(paths)) add(chart.inside, "path", { class: name, d });
    figure.title = column.meaning;
  }

  function nearest(x, y) {
    const distance = (point) =>
      Math.hypot(chart.toX(point.x) - chart.toX(x), (chart.toY(point.y) - chart.toY(y)) / 5);
    return points.reduce(
      (best, point) => (distance(point) < distance(best) ? point : best),
      points[0],
    );
  }

  const chart = new Chart(figure, "series", `Results against ${xLabel}`, {
    key: "range",
    wholeNumbers,
    whole: () => [padded(extent(along))],
    draw,
    describe(x, y) {
      const point = nearest(x, y);
      const column = data.columns[menu.value];
      return (
        point &&
        `${nameOf(point.row)}: ${withUnit(measurement(data.columns, menu.value, point.row), column)}`
      );
    },
    pick: choose && ((x, y) => points.length && choose(nearest(x, y).row)),
    step:
      choose &&
      (([right]) => {
        const ahead = (row) => right * (along[row] - along[chosen()]);
        const rows = [...along.keys()].filter((row) => ahead(row) > 0);
        if (rows.length)
          choose(rows.reduce((best, row) => (ahead(row) < ahead(best) ? row : best)));
      }),
  });
  watch(["maps", "range", "bin"], () => chart.redraw());
}
