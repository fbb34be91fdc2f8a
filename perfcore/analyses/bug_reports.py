"""Markdown bug reports for a package's maintainers, from the results of `explain`, `bisect` or `blame`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.analyses.bisect.report import Bisection
from perfcore.analyses.blame.report import Blame
from perfcore.analyses.explain import USUAL_POLICY, explain
from perfcore.analyses.explain.report import Explanation
from perfcore.analyses.explain.trials import Switches
from perfcore.analyses.question import Question
from perfcore.analyses.reproduction import reproduction
from perfcore.reports import markdown
from perfcore.reports.model import Block, Paragraph, Report, Table
from perfcore.results.hardware import this_hardware
from perfcore.results.metrics import TIME
from perfcore.sides.mixtures import Mixtures
from perfcore.sides.side import ResolvedSide
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import publishable, without_private
from perfcore.support.progress import say
from perfcore.support.units import format_number
from perfcore.timing.policy import SamplingPolicy

_NOT_MEASURED = "The script could not be measured"


def of_explanation(found: Explanation) -> str:
    return _published(
        found, [Paragraph(_title(found), "title"), *found.blocks(), *_reproduction_blocks(found), *_machine()]
    )


def of_bisection(found: Bisection, policy: SamplingPolicy) -> str:
    """Return the bug report for a bisection, running `perfcore explain` on the time changes it found."""
    worst = max(found.steps, key=lambda step: step.ratio or 1, default=None)
    title = f"{found.package} {worst.short(worst.new)} made {worst.name} {worst.change}" if worst else None
    blocks: list[Block] = [Paragraph(title or f"No step in the time of {found.package}", "title")]
    blocks += found.result_blocks()
    for step in found.steps:
        heading = (
            f"{found.package} {step.short(step.old)} to {step.short(step.new)}: {step.name} is {step.change}"
        )
        if step.question:
            blocks += _explained(heading, step.question, policy)
    return _published(found, [*blocks, *_machine()])


def of_blame(found: Blame, mixtures: Mixtures, policy: SamplingPolicy) -> str:
    """Return a Markdown bug report from the findings of `perfcore blame`.

    For each package that causes a slowdown, this runs `explain` on the environments before and after that
    package's upgrade.
    """
    guilty = [case for case in found.cases if case.culprits]
    question = found.comparison.question
    if guilty:
        title = f"{guilty[0].result.name}: {guilty[0].culprits[0].sentence()[:-1]}"
    elif any(case.result.pairs for case in found.cases):
        title = "No culprit was found"
    else:
        title = _NOT_MEASURED
    blocks: list[Block] = [
        Paragraph(title, "title"),
        *_one_patch_each(found.result_blocks(found.cases, whole_patch=True)),
    ]
    has_patch = any(each.proof and each.proof.patch for case in guilty for each in case.culprits)
    for case in (each for each in guilty if each.result.measured is TIME):
        about = question.only(case.result.name) if found.cases[1:] else question
        for culprit in case.culprits:
            span = culprit.releases.span if culprit.releases else culprit.span
            package = culprit.suspect.package
            sides = list(map(mixtures.side, span))
            versions = [mixtures.version(each, package) for each in span] if culprit.releases else None
            titles = [
                f"{package} {each or 'absent'}"
                for each in versions or (culprit.suspect.old, culprit.suspect.new)
            ]
            sides = [
                replace(side, spec=replace(side.spec, title=t)) for side, t in zip(sides, titles, strict=True)
            ]
            # If the responsible function is already known, skip the search for a setting that helps.
            switches: Switches = "known" if culprit.proof and culprit.proof.functions else "safe"
            blocks += _explained(
                f"{case.result.name}: {culprit.sentence()[:-1]}", about, policy, sides, switches
            )
    if has_patch:
        blocks = list(map(_indent_unless_patch, blocks))
    if not guilty:
        upgrade = mixtures.upgrade
        blocks.append(reproduction("blame", question, [upgrade.old, upgrade.new], found.comparison.cases))
    return _published(found, [*blocks, *_machine()])


def _one_patch_each(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield the blocks with each repeated patch replaced by a note, since a patch cannot apply twice."""
    given = set()
    for block in blocks:
        patch = block.code if isinstance(block, Paragraph) and _is_patch(block) else ""
        yield Paragraph("The same patch as above undoes it.") if patch in given else block
        if patch:
            given.add(patch)


def _indent_unless_patch(block: Block) -> Block:
    """Turn a diff that is only for reading into indented code, and return any other block unchanged.

    `git apply` then ignores that diff, so it can be run on the whole report to apply the real patches.
    """
    if isinstance(block, Paragraph) and block.language == "diff" and not _is_patch(block):
        return replace(block, language="")
    return block


def _is_patch(block: Paragraph) -> bool:
    return block.language == "diff" and block.code.startswith("--- a/")


def _explained(
    heading: str,
    question: Question,
    asked: SamplingPolicy,
    sides: Sequence[ResolvedSide] = (),
    switches: Switches = "safe",
) -> Iterator[Block]:
    say(f"Explaining {heading}")
    yield Paragraph(heading, "heading")
    policy = replace(USUAL_POLICY, threshold=asked.threshold, timeout=asked.timeout, jobs=asked.jobs)
    try:
        *_, found = explain(question, policy, switches, sides)
    except PerfcoreError as error:
        yield Paragraph(f"It could not be explained: {error}", "warning")
        return
    for block in (*found.blocks(), *_reproduction_blocks(found)):
        if isinstance(block, Paragraph) and block.style == "heading":
            yield replace(block, style="strong")
        else:
            yield block


def _title(found: Explanation) -> str:
    changed = [case.result for case in found.cases if case.result.verdict in ("slower", "faster")]
    if not changed and found.exit_status:
        return _NOT_MEASURED
    if not found.comparison:
        return f"Where the time goes on {found.new.name}"
    if not changed:
        return f"No difference was shown between {found.comparison.old.name} and {found.new.name}"
    worst = max(changed, key=lambda result: result.ratio or 1)
    times = format_number(worst.ratio or 1)
    return f"{worst.name} takes {times} times as long on {found.new.name} as on {found.comparison.old.name}"


def _reproduction_blocks(found: Explanation) -> Iterator[Block]:
    yield Paragraph("To reproduce", "heading")
    yield reproduction("explain", found.question, found.sides, [case.result for case in found.cases])
    sides = {"old": found.comparison.old, "new": found.new} if found.comparison else {"version": found.new}
    versions = [{"Python": side.python} | dict(sorted(side.packages.items())) for side in sides.values()]
    rows = [[name, *(each.get(name, "-") for each in versions)] for name in versions[0] | versions[-1]]
    yield from (Paragraph("Versions", "heading"), Table(["package", *sides], rows))


def _machine() -> Iterator[Block]:
    yield Paragraph("Measured on {cpu}, {num_cpu} cores, {ram}, {os}.".format_map(this_hardware()))


def _published(report: Report, blocks: Iterable[Block]) -> str:
    """Render blocks as Markdown, without secrets or this machine's paths.

    Quoted source code needs its paths in order to run, so there only the home directory is replaced, by `~`.
    """
    texts = []
    for block in blocks:
        text = without_private(markdown.render(report, [block]))
        is_source = isinstance(block, Paragraph) and block.language
        texts.append(text.replace(f"{Path.home()}/", "~/") if is_source else publishable(text))
    return "\n\n".join(texts) + "\n"
