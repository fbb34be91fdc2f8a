"""The releases that the tests measure in. `python -m tests.installing` builds them ahead of the tests."""

import os

from platformdirs import user_cache_path

from perfcore.environments.locks.poetry import poetry_recipe
from perfcore.environments.store import Store
from perfcore.releases.catalogue import releases_of
from perfcore.sides.prepared import prepare
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named


def use_the_tests_home():
    os.environ["PERFCORE_HOME"] = os.environ.get("PERFCORE_TEST_HOME") or str(
        user_cache_path("perfcore-tests")
    )


def install(name):
    """Builds a release's environment if need be. Gives its name and its interpreter."""
    framework = {"latest": "tensorflow", "jax-latest": "jax"}.get(name)
    side = side_named(releases_of(framework)[-1].name if framework else name)
    with prepare(*resolve([side])) as prepared:
        return side.name, prepared.environment.python


if __name__ == "__main__":
    use_the_tests_home()
    for each in ("baseline", "tensorflow-1.15", "latest", "torch-2.13", "jax-latest"):
        install(each)
    with Store().use(poetry_recipe()):
        pass
