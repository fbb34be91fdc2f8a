// Answers the upgrade or the downgrade that the address names. Releases and cases go by their places in `data`.

const section = document.getElementById("upgrade");
const data = JSON.parse(section.dataset.lookup);

function numbersOf(version) {
  return (version.match(/^v?(\d+(?:\.\d+)+)/)?.[1] ?? "").split(".").map(Number);
}

// The release that stands for a version: its own, or the nearest earlier one of the same minor version.
function releaseFor(version) {
  if (data.releases.includes(version)) return data.releases.indexOf(version);
  const [major, minor, patch = Infinity] = numbersOf(version);
  const alike = [...data.releases.keys()].filter((place) => `${numbersOf(data.releases[place]).slice(0, 2)}` === `${[major, minor]}`);
  return alike.findLast((place) => (numbersOf(data.releases[place])[2] ?? 0) <= patch) ?? alike[0];
}

function changeIn(step) {
  return `${step.change} in ${data.releases[step.release]}`;
}

// Why a case is slower: the slower steps that an upgrade brings in and keeps, or the faster ones that a downgrade gives up.
function reasons(index, from, to) {
  const isUpgrade = from < to;
  const between = data.steps.filter((each) => each.case === index && Math.min(from, to) < each.release && each.release <= Math.max(from, to));
  const own = between.filter((each) => (isUpgrade ? each.verdict === "slower" && to < (each.end ?? Infinity) : each.verdict === "faster"));
  if (!own.length) return [element("p", {}, "No single release accounts for it. The steps in between are each too small or too unsure.")];
  if (!isUpgrade) return [element("p", {}, `It got ${own.map(changeIn).join(", ")}, which going back gives up.`)];
  const shown = own.filter((each) => !each.isSmall || each.page).map((each) => {
    const what = `It got ${changeIn(each)}`;
    const sentences = [each.answer, each.remedies?.[to - each.release], each.state].filter(Boolean);
    return element("p", {}, each.page ? element("a", { href: each.page }, what) : what, ". ", ...withCode(sentences.join(" ")));
  });
  const small = own.filter((each) => each.isSmall && !each.page);
  if (small.length) shown.push(element("p", {}, `It got ${small.map(changeIn).join(", ")}. A step of under 15% is too small to be looked into.`));
  const gains = between.filter((each) => each.verdict === "faster" && !each.isSmall);
  if (gains.length) shown.push(element("p", {}, `It also got ${gains.map(changeIn).join(", ")}.`));
  return shown;
}

function card([index, verdict, change, ratio, interval, , , comparisons, changesPython], from, to) {
  const [name, title] = data.cases[index];
  const origin = comparisons > 1 ? `chained from ${comparisons} comparisons` : "measured directly";
  const sides = [from, to].map((place) => (data.sides[place].includes(" ") ? `'${data.sides[place]}'` : data.sides[place]));
  const command = `perfcore compare ${sides.join(" ")} -b '${name}$'`;
  const outcome = ["slower", "faster"].includes(verdict)
    ? [element("b", { className: verdict }, change), ` in ${data.framework} ${data.releases[to]} than in ${data.releases[from]}`]
    : [`${new Map(data.groups).get(verdict)}, from ${data.framework} ${data.releases[from]} to ${data.releases[to]}`];
  return element(
    "li", { id: name },
    element("b", {}, ...withCode(title)),
    element("p", {}, ...outcome),
    element("small", {}, `ratio ${ratio}, interval ${interval}; ${origin}${changesPython ? ", with a change of Python" : ""}`),
    ...(verdict === "slower" ? reasons(index, from, to) : []),
    element("details", {}, element("summary", {}, "Repeat it"), element("pre", {}, element("code", {}, command))),
  );
}

function group(heading, cards) {
  return cards.length ? [element("h3", {}, `${heading} (${cards.length})`), element("ul", { className: "cards" }, ...cards)] : [];
}

// The cases that cannot run on one of the two releases, with the reason.
function unable(indexes, release, other) {
  return indexes.filter((index) => data.troubles[index][release] && !data.troubles[index][other]).map((index) => {
    const [status, reason] = data.troubles[index][release];
    const words = `It ${status === "failed" ? "fails" : "cannot run"} on ${data.releases[release]}`;
    return element("li", {}, element("b", {}, ...withCode(data.cases[index][1])), element("p", {}, element("b", { className: "failed" }, words), `: ${reason}`));
  });
}

function answer(rows, from, to) {
  const size = (row) => Math.abs(Math.log(row[3].replaceAll(",", "")));
  rows.sort((one, other) => size(other) - size(one));
  // A cell of the map names its case, which then comes first.
  const chosen = rows.find(([index]) => `#${data.cases[index][0]}` === location.hash);
  const missing = [...data.cases.keys()].filter((index) => !rows.some((row) => row[0] === index));
  const lost = unable(missing, to, from);
  const gained = unable(missing, from, to);
  const shown = [element("h2", {}, `${from < to ? "From" : "Going back from"} ${data.framework} ${data.releases[from]} to ${data.releases[to]}`)];
  if (chosen) shown.push(element("ul", { className: "cards wide" }, card(chosen, from, to)), element("h2", {}, "The other cases"));
  shown.push(...group(`Does not run on ${data.releases[to]}`, lost));
  for (const [verdict, heading] of data.groups) {
    shown.push(...group(heading, rows.filter((row) => row !== chosen && row[1] === verdict).map((row) => card(row, from, to))));
  }
  shown.push(...group(`Does not run on ${data.releases[from]}`, gained));
  const unmeasured = missing.filter((index) => Boolean(data.troubles[index][from]) === Boolean(data.troubles[index][to]));
  const titles = unmeasured.map((index) => element("li", {}, ...withCode(data.cases[index][1])));
  if (titles.length) shown.push(element("h3", {}, `Not measured on both releases (${titles.length})`), element("ul", {}, ...titles));
  return shown;
}

async function showAsked() {
  const form = document.querySelector("form");
  const words = ["from", "to"].map((name) => (asked.get(name) ?? form.elements[name].value).trim());
  const [from, to] = words.map(releaseFor);
  const unknown = words.find((word) => releaseFor(word) === undefined);
  if (unknown !== undefined) return section.append(element("p", {}, `There is no release ${unknown} here. Choose two above.`));
  form.elements.from.value = data.releases[from];
  form.elements.to.value = data.releases[to];
  for (const word of words) {
    const place = releaseFor(word);
    if (![data.releases[place], data.versions[place]].includes(word)) {
      section.append(element("p", { className: "faint" }, `${word} itself was not measured. ${data.versions[place]} stands for it.`));
    }
  }
  if (from === to) return section.append(element("p", {}, "Choose two different releases."));
  const ratios = await loadData(`${data.name}/${from}.js`);
  return section.append(...answer(ratios[to], from, to));
}

showAsked();
