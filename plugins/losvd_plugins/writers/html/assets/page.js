// Helpers for the whole page: they create elements, decode packed arrays and format numbers.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("payload").textContent);
const BLANK_LEVEL = 65535;

// Text only ever enters the page as text nodes, so no name can become markup.
function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Returns `count` values of a base-64 array, from index `start`, without decoding the rest.
function decode(text, Type = Float32Array, start = 0, count = Infinity) {
  const [first, stop] = [start, start + count].map((index) => index * Type.BYTES_PER_ELEMENT);
  const letters = atob(text.slice(4 * Math.floor(first / 3), 4 * Math.ceil(stop / 3)));
  const bytes = new Uint8Array(Math.min(stop - first, letters.length - (first % 3)));
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n + (first % 3));
  return new Type(bytes.buffer);
}

const valueAt = (text, place, Type = Float32Array) => decode(text, Type, place, 1)[0];

// Returns one bin's curves, which are stored as 16-bit levels; NaN marks a missing value.
function unpack({ length, count, low, high, levels }, place) {
  const [bottom, top] = [valueAt(low, place), valueAt(high, place)];
  return Array.from({ length: count }, (_, curve) =>
    Array.from(decode(levels, Uint16Array, (place * count + curve) * length, length), (level) =>
      level === BLANK_LEVEL ? NaN : bottom + ((top - bottom) * level) / (BLANK_LEVEL - 1),
    ),
  );
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Returns the least and the greatest of the finite values, or 0 and 1 if there are none.
function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 1];
}

function padded([low, high], share = 0.06) {
  const margin = share * (high - low) || 1;
  return [low - margin, high + margin];
}

function rounded(value, digits) {
  const short = Number(value.toPrecision(digits));
  const isPlain = !short || (Math.abs(short) >= 1e-3 && Math.abs(short) < 1e6);
  return isPlain ? String(short) : short.toExponential().replace("e+", "e");
}

// Returns a value, with its error if that is finite, to the column's decimals.
function printed({ decimals }, value, error = NaN) {
  const values = Number.isFinite(error) ? [value, error] : [value];
  if (decimals !== null) return values.map((x) => x.toFixed(decimals)).join(" ± ");
  if (!(error > 0)) return rounded(value, 4);
  // A column without fixed decimals, such as a flux, is rounded to two digits of its error.
  const size = Math.floor(Math.log10(Math.max(Math.abs(value), error)));
  const power = size < -3 || size > 5 ? size : 0;
  const places = clamp(power + 1 - Math.floor(Math.log10(error)), 0, 8);
  const text = values.map((x) => (x / 10 ** power).toFixed(places)).join(" ± ");
  return power ? `(${text})e${power}` : text;
}

const hasFactor = (unit) => /^\d/.test(unit);
const withUnit = (text, { unit }) =>
  unit ? `${text} ${hasFactor(unit) ? "× " : ""}${unit}` : text;
const titled = ({ label, unit }) => (unit ? `${label} (${unit})` : label);
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

// Returns one row of a column as text, with its error if it has one.
function measurement(columns, name, row) {
  const errors = columns[`${name}_err`];
  const error = errors ? valueAt(errors.values, row) : NaN;
  return printed(columns[name], valueAt(columns[name].values, row), error);
}

// Shows a text beside the pointer, or hides it if there is none.
function showHover(event, text) {
  const box = byId("hover");
  box.hidden = !text;
  if (!text) return;
  box.textContent = text;
  box.style.left = `${clamp(event.clientX + 14, 0, innerWidth - box.offsetWidth - 20)}px`;
  box.style.top = `${clamp(event.clientY + 16, 0, innerHeight - box.offsetHeight)}px`;
}
