import re
from pathlib import Path

import pytest

GUIDE = Path(__file__).parents[2] / "CONTRIBUTING.md"


@pytest.mark.slow
def test_following_the_guide_adds_a_workload_that_is_checked_and_measured(clone, installed):
    section = GUIDE.read_text(encoding="utf-8").partition("## Adding a workload")[2]
    files = re.findall(r"`(\S+/\S+\.py)`.*?```python\n(.*?)```", section, re.DOTALL)
    for name, source in files:
        (clone.folder / name).parent.mkdir(exist_ok=True)
        (clone.folder / name).write_text(source)
    clone.commit()
    for command in ("check", "run"):
        done = clone.perfcore(command, "-b", "mean.mean", "-r", installed("torch-2.13")[0], "--json")
        assert [(case["name"], case["status"]) for case in done.json["cases"]] == [
            ("mean.mean/torch_eager/small", "ok")
        ]
