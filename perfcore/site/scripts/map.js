// The map of releases: its arrow keys, its choice of threads, and each release against a chosen one.

const MARKS = { slower: "▲", faster: "▼", inconclusive: "?", small: "?" };

// What takes the focus in a cell: its link, or else the cell itself.
function focusableIn(cell) {
  return cell.querySelector("a") ?? cell;
}

// The whole table is one stop of Tab.
function makeOneStop(table) {
  const cells = [...table.tBodies[0].querySelectorAll("th, td")];
  for (const cell of cells) {
    cell.removeAttribute("tabindex");
    focusableIn(cell).tabIndex = -1;
  }
  focusableIn(cells[0]).tabIndex = 0;
}

function moveFocus(event) {
  const rows = [...event.currentTarget.tBodies[0].rows];
  const cell = event.target.closest("th, td");
  const row = rows.indexOf(cell.parentElement);
  const column = cell.cellIndex;
  const [toRow, toColumn] = {
    ArrowLeft: [row, column - 1], ArrowRight: [row, column + 1], ArrowUp: [row - 1, column], ArrowDown: [row + 1, column],
    Home: [row, 0], End: [row, rows[row].cells.length - 1], PageUp: [0, column], PageDown: [rows.length - 1, column],
  }[event.key] ?? [];
  const next = rows[toRow]?.cells[toColumn];
  if (toRow === undefined || event.altKey) return;
  event.preventDefault();
  if (!next) return;
  event.target.tabIndex = -1;
  focusableIn(next).tabIndex = 0;
  focusableIn(next).focus();
}

// Fills the cells that have a time with their ratios to the release `base`.
async function showAgainst(view, base) {
  const table = view.querySelector("table");
  const headings = [...table.tHead.rows[0].cells];
  const heading = headings.find((each) => each.textContent === base);
  const ratios = heading && await loadData(`${view.dataset.lookup}/${heading.dataset.place}.js`);
  table.tBodies[0].replaceWith(view.neighbours.cloneNode(true));
  view.querySelector(".basis").textContent = heading ? base : "the one to its right";
  for (const row of heading ? table.tBodies[0].rows : []) {
    for (const cell of row.querySelectorAll("td:not(.absent, .skipped, .failed)")) {
      const column = headings[cell.cellIndex];
      const found = ratios[column.dataset.place].find(([place]) => place === Number(row.dataset.place));
      const name = `${row.dataset.case} on ${view.dataset.framework} ${column.textContent}`;
      if (!found) {
        const reason = column === heading ? "the chosen release" : `not compared with ${base}`;
        cell.className = column === heading ? "base" : "absent";
        cell.replaceChildren(element("span", { role: "img", ariaLabel: `${name}: ${reason}` }, column === heading ? "○" : "·"));
        continue;
      }
      const [, verdict, change, ratio, , brief, shade] = found;
      const words = ["slower", "faster"].includes(verdict) ? `${change} than on ${base}` : `${verdict === "same" ? "the same as" : "not settled against"} ${base}, ratio ${ratio}`;
      const query = new URLSearchParams({ from: base, to: column.textContent });
      const href = `${view.dataset.lookup}.html?${query}#${row.dataset.case}`;
      cell.className = `${verdict === "small" ? "inconclusive" : verdict} ${shade}`;
      cell.replaceChildren(element("a", { href, ariaLabel: `${name}: ${words}` }, element("i", {}, MARKS[verdict] ?? ""), brief));
    }
  }
  makeOneStop(table);
}

for (const section of document.querySelectorAll(".release-map")) {
  const views = [...section.querySelectorAll(".view")];
  const threads = section.querySelector(".terms");
  const against = section.querySelector(".against");
  const show = () => {
    const view = views.find((each) => each.dataset.terms === threads?.value) ?? views[0];
    for (const each of views) each.hidden = each !== view;
    const releases = [...view.querySelectorAll("thead [data-place]")].map((each) => each.textContent);
    for (const option of against.options) option.disabled = Boolean(option.value) && !releases.includes(option.value);
    if (!releases.includes(against.value)) against.value = "";
    return showAgainst(view, against.value);
  };
  for (const view of views) {
    const table = view.querySelector("table");
    view.neighbours = table.tBodies[0].cloneNode(true);
    view.querySelector(".scroll").removeAttribute("tabindex");
    view.querySelector("h3")?.remove();
    table.role = "grid";
    table.addEventListener("keydown", moveFocus);
    table.addEventListener("pointerover", (event) => {
      const named = event.target.closest("td")?.firstElementChild;
      if (named?.ariaLabel) named.title = named.ariaLabel;
    });
  }
  for (const choice of [threads, against].filter(Boolean)) {
    const wanted = [...choice.options].find((option) => option.value === asked.get(choice.name));
    if (wanted) wanted.selected = true;
    choice.addEventListener("change", () => {
      remember(choice.name, choice.value);
      show();
    });
  }
  section.querySelector(".choices").hidden = false;
  show();
}
