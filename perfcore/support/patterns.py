"""The patterns by which users choose cases."""

import re
from contextlib import suppress


def is_found_in(pattern: str, name: str) -> bool:
    """Return whether the pattern occurs in the name, either literally or as a regular expression.

    The literal match lets a user give a name such as `test_sum[100]` without escaping it.
    """
    with suppress(re.error):
        return pattern in name or bool(re.search(pattern, name))
    return False
