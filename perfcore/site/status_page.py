"""What a maintainer sees first: what is slower now, what was mended, what fails and what got faster."""

from collections.abc import Iterator

from markupsafe import Markup

from perfcore.results.status import Status
from perfcore.site.rendering import File, render
from perfcore.site.shown_history import ShownHistory

# So many slowdowns get a chart and a command. Any others get a row, as do the other changes.
_MOST_CARDS = 12
_MOST_ROWS = 100
_GREEN = "#1a7f37"
_AMBER = "#8a5a00"
_RED = "#b3200f"


def status_sections(shown: ShownHistory) -> Iterator[Markup]:
    are_times = all(shown.unit(group[0].step.line) == "seconds" for group in shown.status.slower)
    worse = "slower" if are_times else "worse"
    yield shown.render(
        "status.html", status=shown.status, worse=worse, most_cards=_MOST_CARDS, most_rows=_MOST_ROWS
    )


def badge(status: Status) -> File:
    """Return a picture for a README, which says what the front page's heading does."""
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
