// The selected bin's numbers: first those that are usually quoted, and the rest on request.

const GAUSS_HERMITE = ["v", "sigma", "h3", "h4"];
const LONGEST_UNIT = 12; // characters
const PEAKS = ["peak1_v", "peak1_sigma", "peak2_v", "peak2_sigma", "peak1_share"];

function addNumber(table, columns, name, number, size, key = name) {
  const column = columns[name];
  const value = column ? valueAt(column.values, number) : NaN;
  if (Number.isNaN(value)) return;
  const row = add(table, "tr");
  add(row, "th", { title: `The column ${name}` }, column.label);
  const cell = add(row, "td");
  // A long unit, as of a flux, has a line of its own.
  const [text, isLong] = [measurement(columns, name, number), column.unit.length > LONGEST_UNIT];
  add(cell, "span", { "data-name": key }, isLong ? text : withUnit(text, column));
  if (isLong) add(cell, "small", {}, withUnit("", column));
  const blank = whyBlank(column, number);
  const limit = columns[`${name}_limit`] ? valueAt(columns[`${name}_limit`].values, number) : 0;
  const remark =
    blank ||
    (limit && `${limit < 0 ? "an upper" : "a lower"} limit`) ||
    (column.perSpaxel && size > 1 && `${rounded(value / size, 4)} per spaxel`);
  if (remark) add(cell, "small", {}, remark);
  row.classList.toggle("blank", Boolean(blank));
  add(row, "td", { class: "meaning" }, column.meaning);
}

function drawNumbers() {
  const number = chosenBin();
  const size = valueAt(data.sizes, number);
  let first = data.firstNumbers;
  // A Gauss-Hermite series does not describe two peaks.
  if (flagsOf(number).includes("two_peaks") && !Number.isNaN(binValue("peak1_v", number))) {
    first = [...PEAKS, ...first.filter((name) => !GAUSS_HERMITE.includes(name))];
  }
  if (data.columns.gas_v && !hasGas(number))
    first = first.filter((name) => !name.startsWith("flux_"));
  const isError = (name) => name.endsWith("_err") && data.columns[name.slice(0, -4)];
  const rest = Object.keys(data.columns).filter((name) => !first.includes(name) && !isError(name));
  for (const [id, names] of [
    ["numbers", first],
    ["more-numbers", rest],
  ]) {
    byId(id).replaceChildren();
    for (const name of names) addNumber(byId(id), data.columns, name, number, size);
  }
  const gasBin = chosenGasBin();
  if (gasBin < 0) return;
  const spaxels = `${gas.sizes[gasBin]} spaxel${gas.sizes[gasBin] > 1 ? "s" : ""}`;
  add(
    add(byId("numbers"), "tr"),
    "th",
    { colspan: 3, class: "group" },
    `Gas bin ${gasBin}, of ${spaxels}, as on the gas maps`,
  );
  for (const name of Object.keys(data.gasColumns).filter((one) => !isError(one))) {
    addNumber(byId("numbers"), data.gasColumns, name, gasBin, gas.sizes[gasBin], `fine_${name}`);
  }
}
