"""The pages about confirmed slowdowns: a list of all of them, a page for each, and an Atom feed."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from markupsafe import Markup
from packaging.version import Version

from perfcore.releases.catalogue import Release, catalogue
from perfcore.results.archive import Machine
from perfcore.results.explanations import StoredExplanation
from perfcore.results.map_slowdowns import versions_in
from perfcore.results.maps import Map, release_of
from perfcore.results.modes import ModeTable
from perfcore.results.routes import routes_from
from perfcore.results.slowdowns import Slowdown, by_cause
from perfcore.results.surveys import Link
from perfcore.site.names import slug
from perfcore.site.programs import PastedProgram, program_for
from perfcore.site.project import Project
from perfcore.site.rendering import WIDEST_HEADLINE, File, Page, package_title, render
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.units import format_change
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case

_ABSENT = "not installed"


@dataclass(frozen=True)
class ShownSlowdown:
    """A slowdown prepared for display, with the comparison that found it and any stored explanation."""

    slowdown: Slowdown
    link: Link
    explanation: StoredExplanation | None
    # The slowdowns of other cases that have the same cause.
    others: list["ShownSlowdown"] = field(default_factory=list, compare=False, repr=False)
    # Whether this is the largest slowdown with its cause. Lists show only that one.
    leads: bool = True

    @property
    def case(self) -> Case:
        return cases()[self.slowdown.name]

    @property
    def page(self) -> str:
        return f"step-{slug(f'{self.link.new.side} {self.slowdown.name}')}"

    @property
    def sentence(self) -> str:
        """A phrase that gives the size of the slowdown and the two releases that were compared."""
        slowdown = self.slowdown
        cores = " on all cores" if slowdown.threads == "all" else ""
        versions = f"{package_title(slowdown.package)} {slowdown.new} than in {slowdown.old}"
        return f"{format_change(slowdown.ratio)}{cores} in {versions}"

    @property
    def fixes_differ(self) -> bool:
        """Whether any other slowdown with the same cause has a different `fixed_in` version."""
        return any(each.slowdown.fixed_in != self.slowdown.fixed_in for each in self.others)

    @property
    def later_remedies(self) -> list[str]:
        """Sentences on whether the remedy still works on later versions.

        Each version on which it helped gets a sentence. A last sentence lists the versions on which it did
        not.
        """
        checked = self.slowdown.later_remedies
        sentences = [remedy for remedy in checked.values() if remedy]
        if useless := [version for version in checked if not checked[version]]:
            sentences.append(f"It was tried on {', '.join(useless)} too, and was not shown to help there.")
        return sentences

    @property
    def versions(self) -> dict[str, tuple[str, str]]:
        """A mapping from "Python" and each package's name to its (old, new) versions."""
        batch = self.link.batch
        old = {"Python": batch.old.python} | batch.old.packages
        new = {"Python": batch.new.python} | batch.new.packages
        return {name: (old.get(name, _ABSENT), new.get(name, _ABSENT)) for name in sorted(old | new)}

    @property
    def releases(self) -> list[Release]:
        """The old and new releases, or an empty list if the slowdown was measured in custom environments."""
        names = list(map(release_of, self.slowdown.sides))
        return [catalogue()[name] for name in names] if set(names) <= catalogue().keys() else []

    @property
    def program(self) -> PastedProgram:
        return program_for(self.case, self.releases, all_threads=self.slowdown.threads == "all")

    @property
    def program_commands(self) -> list[str]:
        """The commands that run `program` on the old and the new release, each on its own Python."""
        return [self.program.command(*each) for each in zip(self.releases, self.link.pythons, strict=False)]

    def command(self, name: str) -> str:
        return command_for(self.link, name)

    def faster_mode(self, tables: Sequence[ModeTable]) -> tuple[str, float] | None:
        """Return the fastest other execution mode of this case, on the release that has the slowdown.

        The result is the mode's name and its time divided by the case's time. Return None if no mode is
        clearly faster, or if the recommended fix is already a change of mode.
        """
        if explanation := self.explanation:
            tried = [each for each in explanation.usable_remedies if each.mode]
            if explanation.remedy in tried:
                return None
            if tried:
                return str(tried[0].mode), tried[0].ratio
        node = self.link.new
        for table in tables:
            if table.side != node.side or table.task != self.case.task_name:
                continue
            routes = routes_from(node, table.links)
            alternatives = [row.case for row in table.rows if row.case.can_replace(self.case)]
            for other in alternatives:
                route = routes.get(node._replace(case=other.name))
                if route and route.below(1 / (1 + SAME_WITHIN)):
                    return other.mode.name, route.ratio
        return None


def shown_slowdowns(machine: Machine) -> list[ShownSlowdown]:
    """Return the machine's slowdowns prepared for display, sorted with the largest first."""
    links = {(slowdown.name, link.new.side): link for link, slowdown in machine.slowdowns}
    shown = []
    for group in by_cause(slowdown for _, slowdown in machine.slowdowns):
        members: list[ShownSlowdown] = []
        for slowdown in group:
            link = links[slowdown.name, slowdown.sides[1]]
            members.append(ShownSlowdown(slowdown, link, machine.explanation_of(link), leads=not members))
        for member in members:
            member.others.extend(each for each in members if each is not member)
        shown += members
    return sorted(shown, key=lambda each: -each.slowdown.ratio)


def largest(shown: Sequence[ShownSlowdown], per_framework: int) -> list[ShownSlowdown]:
    """Return the largest slowdowns among those with narrow confidence intervals.

    `shown` must be sorted largest first. The result has at most one slowdown for each release, and
    at most `per_framework` for each framework.
    """
    precise = [each for each in shown if each.slowdown.high <= WIDEST_HEADLINE * each.slowdown.low]
    largest_by_release = {each.link.new.side: each for each in reversed(precise)}
    chosen: list[ShownSlowdown] = []
    for each in precise:
        if each is not largest_by_release[each.link.new.side]:
            continue
        if sum(other.slowdown.framework == each.slowdown.framework for other in chosen) < per_framework:
            chosen.append(each)
    return chosen


def command_for(step: Link, name: str) -> str:
    """Return the command `perfcore NAME OLD NEW` for the case and the two releases that `step` compares.

    If the comparison ran on a Python version other than the releases' default, the command selects that
    version.
    """
    words = ["perfcore", name, step.old.side, step.new.side]
    releases = (catalogue().get(release_of(each.side)) for each in (step.old, step.new))
    if step.shared_python and any(each and each.python != step.shared_python for each in releases):
        words += ["--with", f"python={step.shared_python}"]
    return shlex.join([*words, "-b", f"{step.new.case}$"])


def map_section(maps: Sequence[Map], whole_maps: Sequence[Map], shown: Sequence[ShownSlowdown]) -> Markup:
    """Render one framework's tables of times by release, omitting empty columns.

    `maps` are the tables to show, which are excerpts of `whole_maps`. A cell with a slowdown links
    to that slowdown's page. Other cells link to the page that compares any two releases.
    """
    wholes = {(each.framework, each.terms): each for each in whole_maps}
    parts = []
    for found in maps:
        sides = [side for side in found.sides if any(side in row for row in found.rows.values())]
        parts.append((replace(found, sides=sides), wholes[found.framework, found.terms]))
    return render("map.html", maps=parts, step_pages={each.link.new: each.page for each in shown})


def slowdown_pages(shown: Sequence[ShownSlowdown], machine: Machine, project: Project) -> Iterator[Page]:
    """Yield the list of known slowdowns, and then a page for each slowdown."""
    if leading := [each for each in shown if each.leads]:
        affected = {each.page: _affected_releases(each, machine) for each in leading}
        yield Page(
            "slowdowns", "Known slowdowns", [render("slowdowns.html", shown=leading, affected=affected)]
        )
    for each in shown:
        lookup = next(
            found for found in machine.maps if each.link.new.side in found.rows.get(each.case.name, ())
        )
        facts = {"seconds": machine.times[each.link.new], "faster_mode": each.faster_mode(machine.modes)}
        page = render("step.html", step=each, map=lookup, project=project, **facts)
        yield Page(each.page, f"{each.slowdown.title}: {each.sentence}", [page])


def _affected_releases(shown: ShownSlowdown, machine: Machine) -> list[str]:
    """Return the releases affected by this slowdown, or by another slowdown with the same cause.

    The search box on the list of slowdowns matches against these names.
    """
    found = next(each for each in machine.maps if shown.link.new.side in each.sides)
    if not shown.releases:
        return []
    versions = versions_in(found, shown.slowdown.package)
    members = [each.slowdown for each in (shown, *shown.others)]
    later = found.sides[found.sides.index(shown.link.new.side) :]
    return [
        release_of(side) for side in later if any(each.affects(Version(versions[side])) for each in members)
    ]


def slowdown_files(shown: Sequence[ShownSlowdown], project: Project) -> Iterator[File]:
    """Yield each slowdown's standalone program, and an Atom feed with the latest measurement first."""
    yield from ((f"programs/{each.page}.py", each.program.text) for each in shown)
    if leading := [each for each in shown if each.leads]:
        leading.sort(key=lambda each: each.link.batch.date, reverse=True)
        identity = f"urn:perfcore:{slug(project.title)}"
        yield "slowdowns.xml", render("feed.xml", shown=leading, project=project, identity=identity)
