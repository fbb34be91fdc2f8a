"""A comparison as JUnit XML, which GitLab, Jenkins and others show as test results."""

import re
from collections import Counter
from xml.etree import ElementTree

from perfcore.analyses.compare.report import Comparison
from perfcore.results.cases import CaseResult
from perfcore.support.masking import without_secrets

_NOT_IN_XML = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_text(comparison: Comparison) -> str:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="perfcore")
    outcomes: Counter[str | None] = Counter()
    for case in comparison.cases:
        element = ElementTree.SubElement(suite, "testcase", classname="perfcore", name=_text(case.name))
        summary = _text("\n".join([*(row.summary() for row in case.rows), *case.warnings]))
        outcome = _outcome(case, comparison)
        outcomes[outcome] += 1
        if outcome:
            details = ElementTree.SubElement(element, outcome, message=summary.partition("\n")[0])
            details.text = _text(case.traceback or "") or summary
        ElementTree.SubElement(element, "system-out").text = summary
    counts = {"failures": outcomes["failure"], "errors": outcomes["error"], "skipped": outcomes["skipped"]}
    suite.attrib |= {name: str(count) for name, count in {"tests": len(comparison.cases), **counts}.items()}
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'


def _outcome(case: CaseResult, comparison: Comparison) -> str | None:
    if case.is_regression:
        return "failure"
    if case.verdict == "failed" or (case.verdict == "inconclusive" and comparison.strict):
        return "error"
    return "skipped" if case.verdict in ("skipped", "inconclusive") else None


def _text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", without_secrets(text))
