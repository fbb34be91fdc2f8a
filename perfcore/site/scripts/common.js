// What every page has: helpers for the other scripts, filters, buttons that copy, and links between machines.
// All text goes into the page as text, never as markup.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Text in which code stands between backticks.
function withCode(text) {
  return text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

// Loads one of the site's data files, which hands its contents to deliverData.
function loadData(address) {
  return new Promise((deliver, fail) => {
    document.head.append(element("script", { src: address, deliver, onerror: fail }));
  });
}

function deliverData(data) {
  document.currentScript.deliver(data);
}

// Changes the page's address without loading it again, so that what is shown can be shared.
function remember(name, value) {
  const address = new URL(location);
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

const asked = new URLSearchParams(location.search);
const upToThreeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const SCALES = { seconds: [1e9, "ns", "µs", "ms", "s"], bytes: [1, "B", "kB", "MB", "GB", "TB"] };

// A value with its unit, as `quantity` in rendering.py writes it.
function quantity(value, unit) {
  if (unit === "×") return `${threeDigits.format(value)} ×`;
  if (!Object.hasOwn(SCALES, unit) || value < 0) return `${upToThreeDigits.format(value)} ${unit}`.trim();
  const [factor, ...names] = SCALES[unit];
  let scaled = value * factor;
  while (names.length > 1 && Number(scaled.toPrecision(3)) >= 1000) {
    scaled /= 1000;
    names.shift();
  }
  return `${upToThreeDigits.format(scaled)} ${names[0]}`;
}

// A filter keeps the rows that have every word that is typed, and the class of each box that is ticked.
function applyFilter(filter) {
  const text = filter.querySelector("[type=search]").value;
  const words = text.toLowerCase().split(/\s+/);
  const classes = [...filter.querySelectorAll(":checked")].map((box) => box.value);
  const rows = [...document.querySelectorAll(filter.dataset.rows)];
  for (const row of rows) {
    const contents = `${row.textContent} ${row.dataset.words ?? ""}`.toLowerCase();
    row.hidden = !(words.every((word) => contents.includes(word)) && classes.every((each) => row.classList.contains(each)));
  }
  const count = rows.filter((row) => !row.hidden).length;
  filter.querySelector("output").textContent = count < rows.length ? `${count} of ${rows.length}` : "";
  return text;
}

for (const filter of document.querySelectorAll(".filter")) {
  filter.hidden = false;
  filter.querySelector("[type=search]").value = asked.get("search") ?? "";
  for (const box of filter.querySelectorAll("[type=checkbox]")) {
    box.checked = asked.has(box.value);
    box.addEventListener("change", () => remember(box.value, box.checked && "yes"));
  }
  filter.addEventListener("input", () => remember("search", applyFilter(filter)));
  applyFilter(filter);
}

for (const block of navigator.clipboard ? document.querySelectorAll("pre.copied") : []) {
  const button = element("button", { type: "button", className: "copy" }, "Copy");
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(block.textContent);
    button.textContent = "Copied";
  });
  block.before(button);
}

// Another machine's page of the same name shows the same thing.
for (const link of document.querySelectorAll("a.twin")) {
  link.addEventListener("click", () => Object.assign(link, { search: location.search, hash: location.hash }));
}
