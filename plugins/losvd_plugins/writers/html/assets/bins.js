// The selected bin, and look-ups of any bin's values and flags.

const BINS = data.flags.length;
// A very large fit embeds the curves of only some bins, the `heldBins`. `places` gives, for each
// bin, the index of the curves to show for it, or -1 if it has none.
const places = decode(data.place, Int32Array);
const heldBins = decode(data.held, Int32Array);
const areUnrelated = BINS > 1 && !data.sky && !data.offsets;
const ROW = areUnrelated ? "Spectrum" : data.sharesSpectra ? "Spaxel" : "Bin";
const binName = (number) => data.names[number] || `${ROW} ${number}`;

const isBin = (text) => /^\s*\d+\s*$/.test(text) && Number(text) < BINS;
const chosenBin = () => (isBin(state.bin) ? Number(state.bin) : data.first);
const chooseBin = (bin) => change({ bin, gas: null });
const flagsOf = (number) =>
  data.flags[number].split(",").filter((flag) => Object.hasOwn(data.meanings, flag));

// Returns the bin's value of a column, or NaN if there is no such column.
const binValue = (name, number) =>
  data.columns[name] ? valueAt(data.columns[name].values, number) : NaN;
const hasGas = (number) =>
  ["gas_v", "gas_broad_v"].some((name) => !Number.isNaN(binValue(name, number)));
const hasStars = (number) => !flagsOf(number).includes("no_stars");
const isMarked = (marks, number) => Boolean(marks && valueAt(marks, number, Uint8Array));

// Returns the reason why the maps show a value as grey, or "" if they do not.
function whyBlank(column, number) {
  if (isMarked(column.prior, number)) return "set by the prior";
  return isMarked(column.blank, number) ? "not detected" : "";
}

function addBinLink(parent, number, text = number) {
  const link = add(parent, "a", { href: `#bin=${number}`, "data-bin": number }, text);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    chooseBin(number);
    byId("bin-title").scrollIntoView({ block: "nearest" });
  });
}
