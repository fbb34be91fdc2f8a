"""The status summary for maintainers: which benchmarks are slower, fixed, failing or faster."""

from collections.abc import Iterator

from markupsafe import Markup

from perfcore.results.status import Status
from perfcore.site.rendering import File, render
from perfcore.site.shown_history import ShownHistory

# This many slowdowns get a card with a chart and a command. The rest, and other changes, get a table row.
_MAX_CARDS = 12
_MAX_ROWS = 100
_GREEN = "#1a7f37"
_AMBER = "#8a5a00"
_RED = "#b3200f"


def status_sections(shown: ShownHistory) -> Iterator[Markup]:
    are_times = all(shown.unit(group[0].step.line) == "seconds" for group in shown.status.slower)
    worse = "slower" if are_times else "worse"
    yield shown.render(
        "status.html", status=shown.status, worse=worse, most_cards=_MAX_CARDS, most_rows=_MAX_ROWS
    )


def badge(status: Status) -> File:
    """Return an SVG badge for a README, with the same summary as the front page's heading."""
    counts = {
        "slower": len(status.slower_names(confirmed=True)),
        "possibly slower": len(status.slower_names(confirmed=False)),
        "failing": len(status.failing_names),
    }
    text = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    colour = _GREEN
    if counts["slower"] or counts["failing"]:
        colour = _RED
    elif counts["possibly slower"]:
        colour = _AMBER
    return "badge.svg", render("badge.svg", text=text or "no slowdown", colour=colour)
