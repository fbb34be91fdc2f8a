"""The addresses that a site links to."""

import subprocess

import pytest

from perfcore.site.project import Project

HOME = "https://github.com/some-one/my.lib"


@pytest.mark.parametrize(
    ("origin", "home"),
    [
        (HOME, HOME),
        ("https://me:secret@github.com/some-one/my.lib.git", HOME),
        ("git@github.com:some-one/my.lib.git", HOME),
        ("ssh://git@github.com/some-one/my.lib/", HOME),
        ("https://github.com.example.org/some-one/my.lib", ""),
        ("../github.com/some-one/my.lib", ""),
        (None, ""),
    ],
)
def test_an_address_that_is_not_configured_is_that_of_the_origin_on_github(tmp_path, origin, home):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    if origin:
        subprocess.run(["git", "-C", tmp_path, "remote", "add", "origin", origin], check=True)
    project = Project.of({"project_url": "#"}, tmp_path)
    assert project.address == home
    assert project.commit_address == (home and f"{home}/commit/")
    assert project.site_address == (home and "https://some-one.github.io/my.lib/")
    assert Project.of({"project_url": "https://example.org"}, tmp_path).address == "https://example.org"
