"""The name under which a hosted runner's results are stored."""

import re


def runner_name(hardware: dict[str, str]) -> str:
    """Return a machine name made from the runner's processor model.

    Runners with the same processor model count as one machine. A ratio of times measured on one of them holds
    on the others, but may not hold on another model.
    """
    words = re.findall(r"[a-z0-9]+", re.sub(r"\((R|TM)\)", "", hardware["cpu"]).lower())
    return "-".join(["runner", *words])
