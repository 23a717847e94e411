// Puts the page of a fit together.

const MAX_LINKS = 60;
const MAX_LISTED = 500;

function showWarning(text) {
  byId("message").hidden = !text;
  byId("message").textContent = text;
}

const noSuchBin = (text) => `There is no bin ${text}; choose one from 0 to ${BINS - 1}.`;

function drawHeading() {
  const number = chosenBin();
  const place = places[number];
  showWarning(state.bin === undefined || isBin(state.bin) ? "" : noSuchBin(state.bin));
  byId("bin-title").textContent = BINS > 1 ? binName(number) : "The fit";
  if (document.activeElement !== byId("bin-number")) byId("bin-number").value = number;
  byId("flags").replaceChildren();
  for (const flag of flagsOf(number))
    add(byId("flags"), "p", { class: "warning" }, `${flag}: ${data.meanings[flag]}`);
  if (data.notes[number]) add(byId("flags"), "p", { class: "note" }, data.notes[number]);
  byId("result").hidden = place < 0;
  byId("stand-in").hidden = place < 0 || heldBins[place] === number;
  byId("stand-in").textContent =
    `The ${data.sharesSpectra ? "LOSVD shown is that" : "curves shown are those"} of ${binName(heldBins[place]).toLowerCase()}, ` +
    `the nearest of the ${heldBins.length} that this page holds. "losvd plot --bin ${number}" draws the selected one.`;
  for (const row of document.querySelectorAll("#listing tbody tr")) {
    row.classList.toggle("picked", row.sectionRowIndex === number);
  }
}

function stepToFitted(step) {
  let number = chosenBin() + step;
  while (places[number] < 0) number += step;
  if (number >= 0 && number < BINS) chooseBin(number);
}

function listenForBins() {
  const box = byId("bin-number");
  let before;
  box.addEventListener("focus", () => (before = chosenBin()));
  box.addEventListener("input", () => {
    // Each digit selects a bin as it is typed, so an invalid number must restore the earlier one.
    chooseBin(isBin(box.value) ? Number(box.value) : before);
    showWarning(isBin(box.value) || !box.value ? "" : noSuchBin(box.value));
  });
  box.addEventListener("blur", () => (box.value = chosenBin()));
  byId("next").addEventListener("click", () => stepToFitted(1));
  byId("previous").addEventListener("click", () => stepToFitted(-1));
  addEventListener("keydown", (event) => {
    const step = { n: 1, p: -1 }[event.key];
    if (step && !event.target.matches("input, select") && !event.ctrlKey && !event.metaKey)
      stepToFitted(step);
  });
}

// Lists each flag that occurs, the most severe first, with links to its bins.
function listFlags() {
  const binsWith = {};
  for (let number = 0; number < BINS; number++) {
    for (const flag of flagsOf(number)) (binsWith[flag] ??= []).push(number);
  }
  const flags = Object.keys(data.meanings).filter((flag) => Object.hasOwn(binsWith, flag));
  if (flags.length) add(byId("flagged"), "h2", {}, "Flagged bins");
  for (const flag of flags) {
    const [numbers, entry] = [binsWith[flag], add(byId("flagged"), "p", { "data-flag": flag })];
    add(entry, "strong", {}, flag);
    entry.append(` (${numbers.length}). ${sentence(data.meanings[flag])} `);
    const links = add(entry, "span", { class: "links" });
    const link = (number) => addBinLink(links, number);
    if (flag !== "not_fitted") numbers.slice(0, MAX_LINKS).forEach(link);
    if (flag === "not_fitted" || numbers.length <= MAX_LINKS) continue;
    const more = add(entry, "button", {}, `${numbers.length - MAX_LINKS} more`);
    more.addEventListener("click", () => {
      numbers.slice(MAX_LINKS).forEach(link);
      more.remove();
    });
  }
}

// Sets out unrelated spectra as a table, with a row for each.
function listSpectra() {
  const names = ["redshift", "snr", ...data.firstMaps.slice(0, 2)].filter(
    (name) => data.columns[name],
  );
  const table = add(byId("listing"), "table", { class: "rows" });
  const heads = add(add(table, "thead"), "tr");
  for (const text of ["", ...names.map((name) => titled(data.columns[name])), "Flags"])
    add(heads, "th", {}, text);
  const body = add(table, "tbody");
  for (let number = 0; number < Math.min(BINS, MAX_LISTED); number++) {
    const row = add(body, "tr");
    addBinLink(add(row, "td"), number, binName(number));
    for (const name of names) {
      add(
        row,
        "td",
        {},
        Number.isNaN(binValue(name, number)) ? "" : measurement(data.columns, name, number),
      );
    }
    add(row, "td", { class: "words" }, data.flags[number].replaceAll(",", ", "));
  }
  if (BINS > MAX_LISTED)
    add(
      byId("listing"),
      "p",
      { class: "quiet" },
      `The other ${BINS - MAX_LISTED} are in the charts.`,
    );
  byId("field").prepend(byId("listing"));
}

function addProfiles() {
  const offered = Object.keys(data.columns).filter((name) => data.columns[name].scale);
  data.firstMaps = data.firstMaps.filter((name) => name !== "flux");
  addSeries(offered, {
    along: data.offsets ?? [...places.keys()],
    xLabel: data.offsets ? "Offset along the slit (arcsec)" : "Spectrum",
    wholeNumbers: areUnrelated,
    nameOf: binName,
    chosen: chosenBin,
    choose: chooseBin,
    isFlagged: (number) => flagsOf(number).length > 0,
  });
}

function explainField() {
  const onSky = [
    "North is up and east is left. Flagged bins are hatched, those with no value are grey, and a triangle marks",
    "a value well beyond the colour bar. Velocities are those of the table; their colours are centred on the",
    `systemic velocity, ${data.vSys.toFixed(1)} km/s.`,
    gas ? "The gas kinematics and the strongest line are mapped on separate, finer bins." : "",
    data.sharedFlags.length
      ? `All bins are flagged ${data.sharedFlags.join(", ")}, which the hatching does not show.`
      : "",
  ];
  const inRows = ["Flagged bins have open symbols. Values dominated by the prior are left out."];
  byId("map-help").textContent = (data.sky ? onSky : inRows).join(" ");
}

watch(["bin"], drawHeading);
watch(["bin", "gas"], drawNumbers);
if (data.spectra) addSpectrum();
addLosvd();
if (BINS > 1) {
  if (areUnrelated) listSpectra();
  if (data.sky) addMaps();
  else addProfiles();
  explainField();
  listFlags();
  listenForBins();
}
byId("field").hidden = byId("chooser").hidden = BINS === 1;
document.querySelector("main").classList.toggle("single", BINS === 1);
drawChanges();
