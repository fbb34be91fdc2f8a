"""The patterns by which users choose cases."""

import re
from contextlib import suppress


def is_found_in(pattern: str, name: str) -> bool:
    """Whether it is found as a regular expression, or as it stands, as `test_sum[100]` is."""
    with suppress(re.error):
        return pattern in name or bool(re.search(pattern, name))
    return False
