// The page's state is kept in its URL, as in #bin=12&maps=v,sigma&spectrum=5100,5250.
// Controls only call `change`, and everything is drawn from the state, so the two always agree.

const stateInUrl = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const watchers = [];
let state = stateInUrl();
let urlTimer = 0;

// Calls `draw` at the start, and whenever one of the named parts of the state changes.
const watch = (names, draw) => watchers.push({ names, draw, seen: null });

function drawChanges() {
  for (const watcher of watchers) {
    const now = JSON.stringify(watcher.names.map((name) => state[name]));
    if (now === watcher.seen) continue;
    watcher.seen = now;
    watcher.draw();
  }
}

const hashOf = (parts) => `#${new URLSearchParams(parts)}`.replaceAll("%2C", ",");
const writeUrl = () => history.replaceState(null, "", hashOf(state));

// Changes parts of the state; null restores a default.
function change(parts) {
  for (const [name, value] of Object.entries(parts)) {
    if (value === null) delete state[name];
    else state[name] = String(value);
  }
  drawChanges();
  // Browsers limit how often the URL may change, so a drag updates it only a few times a second.
  if (urlTimer) return;
  writeUrl();
  urlTimer = setTimeout(() => {
    urlTimer = 0;
    if (location.hash !== hashOf(state)) writeUrl();
  }, 150);
}

// Returns a part of the state as `count` ascending ranges, or null if it is not that.
function rangesIn(name, count = 1) {
  const ends = (state[name] ?? "").split(",").map(parseFloat);
  const ranges = Array.from({ length: count }, (_, n) => ends.slice(2 * n, 2 * n + 2));
  return ranges.every(([low, high]) => low < high && Number.isFinite(high - low)) ? ranges : null;
}

// Returns the quantity of each map or profile.
function chosenQuantities(offered) {
  const named = (state.maps ?? "").split(",");
  return data.firstMaps
    .filter((name) => offered.includes(name))
    .map((name, place) => (offered.includes(named[place]) ? named[place] : name));
}

// Adds the menu of a map or a profile. `labels` gives the text for each quantity's name.
function addMenu(parent, place, labels) {
  const menu = add(parent, "select", { "aria-label": "Quantity", autocomplete: "off" });
  const offered = Object.keys(labels);
  const groupOf = (name) =>
    name.endsWith("err") ? "Errors" : /^(gas|flux)_/.test(name) ? "Gas" : "Results";
  for (const label of ["Results", "Gas", "Errors"]) {
    const names = offered.filter((name) => groupOf(name) === label);
    if (!names.length) continue;
    const group = add(menu, "optgroup", { label });
    for (const name of names) add(group, "option", { value: name }, labels[name]);
  }
  menu.addEventListener("change", () =>
    change({ maps: chosenQuantities(offered).with(place, menu.value) }),
  );
  watch(["maps"], () => (menu.value = chosenQuantities(offered)[place]));
  return menu;
}

addEventListener("hashchange", () => {
  state = stateInUrl();
  drawChanges();
});
addEventListener("pageshow", drawChanges);
addEventListener("beforeunload", () => urlTimer && writeUrl());
