"""The name under which a hosted runner's results are stored."""

import re


def runner_name(hardware: dict[str, str]) -> str:
    """Return a machine name made from the runner's processor model.

    Runners of one model count as one machine, since ratios carry over between them but not to other models.
    """
    words = re.findall(r"[a-z0-9]+", re.sub(r"\((R|TM)\)", "", hardware["cpu"]).lower())
    return "-".join(["runner", *words])
