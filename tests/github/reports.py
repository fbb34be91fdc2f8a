"""Made-up results, as a job would hand them over, and what a reader would see of Markdown."""

import json
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from tests.github.mock_api import zipped

FIRST = "a" * 40
SECOND = "b" * 40
THIRD = "c" * 40


def case(name, verdict="same", ratio=1.0, **more):
    figures = {"estimate": Estimate(ratio, ratio * 0.99, ratio * 1.01), "old_value": 1e-3}
    figures = {} if verdict in ("failed", "skipped") else figures | {"new_value": ratio * 1e-3}
    return CaseResult(name=name, verdict=verdict, **figures | more).as_json()


def job_result(*cases, title="speed", **more):
    side = {"name": "a side", "undated": []}
    comparison = {"old": side, "new": side, "cases": list(cases)}
    job = {"format": 1, "title": title, "job": "speed", "leg": 0, "legs": 1, "base": "main"}
    return job | {"comparison": comparison} | more


def upload(github, run, *cases, title="speed", **more):
    result = json.dumps(job_result(*cases, title=title, **more))
    github.upload(run, f"perfcore-compare-{title}", zipped({"result.json": result}))


def step(name="area", release="baseline", to=SECOND, ratio=1.2, **more):
    commits = {"from": FIRST, "to": to, "subject": "Check the input", "commits": 1}
    figures = {"verdict": "slower", "ratio": ratio, "low": ratio * 0.99, "high": ratio * 1.01}
    values = {"metric": "time", "unit": "seconds", "old_value": 1e-3, "new_value": ratio * 1e-3}
    return {"name": name, "release": release} | commits | figures | values | more


class Rendered(HTMLParser):
    """Markdown's `tags` in order, and its `prose`: the text outside code, where GitHub finds mentions."""

    def __init__(self, markdown):
        super().__init__()
        self.tags = []
        self.prose = ""
        self.code = []
        self._in_code = False
        self.feed(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._in_code = tag == "code"

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        if self._in_code:
            self.code.append(data)
        else:
            self.prose += data
