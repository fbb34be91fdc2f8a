"""A small package index on disk, with real wheels of made-up packages."""

import textwrap
import zipfile
from html import escape


class Index:
    def __init__(self, folder):
        self.folder = folder
        self.url = folder.as_uri()

    def add(self, name, version, code="", requires=(), yanked=False, tag="py3-none-any", module=None):
        page = self.folder / name
        page.mkdir(parents=True, exist_ok=True)
        stem = f"{name.replace('-', '_')}-{version}"
        needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
        files = {
            f"{module or name}/__init__.py": f"__version__ = {version!r}\n{textwrap.dedent(code)}",
            f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        files[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in files)
        with zipfile.ZipFile(page / f"{stem}-{tag}.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
        with (page / "index.html").open("a") as listing:
            link = escape(f"{stem}-{tag}.whl")
            print(f'<a href="{link}"{" data-yanked" * yanked}>{link}</a>', file=listing)
