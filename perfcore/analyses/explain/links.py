"""Links to the page on a package's repository that compares two of its versions."""

import re
from collections.abc import Iterable, Sequence

from perfcore.environments.distributions import InstalledPackage
from perfcore.sides.upgrade import SideContents

# For each host, the URL path from a repository to its comparison page.
_COMPARISONS = {"github.com": "compare", "gitlab.com": "-/compare", "codeberg.org": "compare"}
_REPOSITORY = re.compile(
    rf"https?://(?:www\.)?({'|'.join(_COMPARISONS)})/(?!sponsors/)([\w.-]+/[\w-]+(?:\.(?!git\b)[\w-]+)*)"
)


def comparison_links(names: Iterable[str], old: SideContents, new: SideContents) -> dict[str, str]:
    """Return the URL of each named package's old-to-new diff, such as a GitHub compare page.

    A package is left out if its metadata names no repository.
    """
    found = {}
    for name in names:
        before, after = ((side.installed | side.by_path).get(name) for side in (old, new))
        projects = [side.prepared.side.spec.project for side in (old, new)]
        commits = [each.commit for each in projects if each and each.commit] if name in new.by_path else []
        if before and after and (link := comparison_link(before, after, commits)):
            found[name] = link
    return found


def comparison_link(old: InstalledPackage, new: InstalledPackage, commits: Sequence[str] = ()) -> str | None:
    """Return the URL that compares two versions of a package, or two `commits`, if it can be built.

    The tag format is copied from a metadata URL that contains the version. The fallback is `v1.2`.
    """
    fields = ("Project-URL", "Home-page", "Download-URL")
    addresses = [each for package in (new, old) for field in fields for each in package.metadata(field)]
    # Prefer source URLs, since an issue tracker or a donation page may be in another repository.
    addresses.sort(key=lambda each: not re.match("(?i)source|repo|code|github|home|http", each))
    if not (repository := next(filter(None, map(_REPOSITORY.search, addresses)), None)):
        return None
    versions = [package.version.partition("+")[0] for package in (old, new)]
    tagged = (
        re.search(rf"/(?:tags?|tree|blob|archive)/([^/]*?){re.escape(v)}\b", a)
        for a in addresses
        for v in versions
    )
    prefix = next((each[1] for each in tagged if each), "v")
    ends = commits if len(commits) == 2 else [prefix + version for version in versions]
    host, path = repository.groups()
    return f"https://{host}/{path}/{_COMPARISONS[host]}/{ends[0]}...{ends[1]}" if ends[0] != ends[1] else None
