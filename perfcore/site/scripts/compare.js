// Compares the two commits, or the two environments, that the address names.

const MOST_ROWS = 1000;
const section = document.getElementById("comparison");
const form = document.querySelector("form");

async function valuesAt(data, place) {
  const values = await loadData(`compare/${Math.floor(place / data.commitsInAFile)}.js`);
  return values[place % data.commitsInAFile];
}

// The steps that a line takes on the way from one commit to the other. A commit on another branch has only its own.
function stepsBetween(data, steps, from, to) {
  const [first, last] = [Math.min(from, to), Math.max(from, to)];
  return steps.filter(([place]) => first < place && place <= last && (place === last || !data.offBranch.includes(place)));
}

function stepsCell(data, steps, isBackwards) {
  if (!steps.length) return element("td", { className: "faint" }, "no step");
  return element("td", {}, ...steps.map(([place, ratio, change, confirmed]) => {
    const hash = data.commits[place][0].slice(0, 8);
    const words = `${isBackwards ? "goes back over: " : ""}${confirmed ? "" : "possibly "}${change} at ${hash}`;
    const className = ratio > 1 !== isBackwards ? "slower" : "faster";
    return element("div", {}, element("a", { href: `regressions.html#${hash}`, className }, words));
  }));
}

function valueCell(value, unit) {
  const isNumber = typeof value === "number";
  const className = `number ${isNumber ? "" : value === "failed" ? "failed" : "faint"}`;
  return element("td", { className }, isNumber ? quantity(value, unit) : value ?? "not run");
}

// Each line of the first environment with its like in the second, or each line with itself.
function pairsOfLines(data, fromEnvironment, toEnvironment) {
  const key = (index, environment) => JSON.stringify([...data.lines[index].slice(0, 2), environment]);
  const indexes = new Map(data.lines.map((line, index) => [key(index, line[2]), index]));
  const firsts = [...data.lines.keys()].filter((index) => !fromEnvironment || data.lines[index][2] === fromEnvironment);
  return firsts.map((index) => [index, toEnvironment ? indexes.get(key(index, toEnvironment)) : index]);
}

async function table(data, from, to, fromEnvironment, toEnvironment) {
  const [before, after] = await Promise.all([valuesAt(data, from), valuesAt(data, to)]);
  const isOneEnvironment = fromEnvironment === toEnvironment;
  const labels = new Map(data.environments);
  const rows = pairsOfLines(data, fromEnvironment, toEnvironment)
    .filter(([one, other]) => one in before || other in after)
    .map(([one, other]) => {
      const ratio = before[one] > 0 && after[other] > 0 ? after[other] / before[one] : null;
      const steps = isOneEnvironment ? stepsBetween(data, data.lines[one][5], from, to) : [];
      const failsNow = after[other] === "failed" && before[one] !== "failed";
      return { one, other, ratio, steps, rank: failsNow ? Infinity : 100 * Math.sign(steps.length) + (ratio ? Math.abs(Math.log(ratio)) : -1) };
    })
    .sort((one, other) => other.rank - one.rank);
  if (!rows.length) return [element("p", {}, "Nothing was measured there.")];
  const body = rows.slice(0, MOST_ROWS).map(({ one, other, ratio, steps }) => {
    const [name, parameters, environment, unit, href] = data.lines[one];
    const label = [parameters, !fromEnvironment && labels.size > 1 && labels.get(environment)].filter(Boolean).join("; ");
    return element(
      "tr", {},
      element("th", { scope: "row", className: "name" }, element("a", { href }, name), element("small", {}, label)),
      element("td", { className: "number" }, ratio ? threeDigits.format(ratio) : ""),
      ...(isOneEnvironment ? [stepsCell(data, steps, to < from)] : []),
      valueCell(before[one], unit),
      valueCell(after[other], unit),
    );
  });
  const titles = ["Benchmark", "Ratio", ...(isOneEnvironment ? ["Steps in between"] : []), "From", "To"];
  const head = titles.map((title) => element("th", { scope: "col", className: /Ratio|From|To/.test(title) ? "number" : "" }, title));
  const notes = [isOneEnvironment
    ? "The ratio is that of the two stored values, so it includes their noise. To see whether the code changed, go by the steps in between."
    : "The two environments were not measured in turns, so each ratio holds the machine's noise. `perfcore compare` gives a verdict."];
  if (!rows.some((row) => row.ratio)) notes.unshift("No benchmark has a value on both sides, so there is no ratio. Choose commits and environments in which the same ones ran.");
  if (rows.length > MOST_ROWS) notes.push(`These are the ${MOST_ROWS} largest changes of ${rows.length}.`);
  return [
    element("p", { className: "faint" }, ...withCode(notes.join(" "))),
    element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body))),
  ];
}

async function showAsked() {
  const data = await loadData("compare/index.js");
  const onBranch = [...data.commits.keys()].filter((place) => !data.offBranch.includes(place));
  const usual = { from: onBranch.at(-2) ?? data.newest, to: data.newest };
  const places = {};
  for (const name of ["from", "to"]) {
    const options = data.commits.map(([hash, subject, day]) => element("option", { value: hash.slice(0, 8) }, `${hash.slice(0, 8)} ${subject || day}`));
    form.elements[name].append(...options.toReversed());
    form.elements[`${name}_environment`]?.append(...data.environments.map(([value, label]) => element("option", { value }, label)));
    const word = asked.get(name)?.trim().toLowerCase();
    places[name] = word ? data.commits.findLastIndex(([hash]) => hash.startsWith(word)) : usual[name];
    if (places[name] >= 0) options[places[name]].selected = true;
  }
  // One environment that is named alone is meant for both sides.
  const named = ["from", "to"].map((name) => asked.get(`${name}_environment`) ?? "");
  const environments = [named[0] || named[1], named[1] || named[0]];
  const unknown = ["from", "to"].find((name) => places[name] < 0);
  const unknownEnvironment = environments.find((each) => each && !new Map(data.environments).has(each));
  if (unknown) return section.append(element("p", {}, `The commit ${asked.get(unknown)} has not been measured here. Choose one above.`));
  if (unknownEnvironment) return section.append(element("p", {}, `There is no environment ${unknownEnvironment} here. Choose one above.`));
  ["from", "to"].forEach((name, at) => Object.assign(form.elements[`${name}_environment`] ?? {}, { value: environments[at] }));
  section.append(...await table(data, places.from, places.to, ...environments));
  return applyFilter(document.querySelector(".filter"));
}

showAsked();
