"""A small package index on disk, with real wheels of made-up packages."""

import json
import re
import ssl
import textwrap
import threading
import zipfile
from base64 import b64encode
from contextlib import contextmanager
from functools import partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path


def work(length):
    return f"def work(): return sum(range({length})) and 0"


class Index:
    def __init__(self, folder):
        self.folder = folder
        self.url = folder.as_uri()

    def add(
        self, name, version, code="", requires=(), yanked=False, tag="py3-none-any", module=None, day=None
    ):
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
            marks = " data-yanked" * yanked + (f' data-upload-time="{day}T12:00:00Z"' if day else "")
            print(f'<a href="{link}"{marks}>{link}</a>', file=listing)

    @contextmanager
    def served(self, login=None, missing=404, as_json=False, certificate=None):
        """Over HTTP, on this machine, or over HTTPS with a file that holds a `certificate` and its key.

        `missing` is the status for what it lacks, and `as_json` gives the pages of PEP 691 and 700.
        A file whose name starts with the server's `cuts_short` is dropped. Its `errors` are, by the end of a
        path, the statuses to give before the right answer.
        """
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=self.folder)) as server:
            server.cuts_short = None
            server.login = login
            server.missing = missing
            server.as_json = as_json
            server.errors = {}
            if certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(certificate)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            scheme = "https" if certificate else "http"
            server.url = f"{scheme}://{f'{login}@' if login else ''}127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield server
            finally:
                server.shutdown()


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        login = self.server.login
        if login and self.headers["Authorization"] != f"Basic {b64encode(login.encode()).decode()}":
            return self.send_error(401)
        for end, statuses in self.server.errors.items():
            if statuses and self.path.endswith(end):
                return self.send_error(statuses.pop(0))
        path = Path(self.translate_path(self.path))
        if not path.exists():
            return self.send_error(self.server.missing)
        return self._json_page(path) if self.server.as_json and path.is_dir() else super().send_head()

    def _json_page(self, folder):
        files = []
        for name, marks in re.findall(r'href="(.*?)"(.*?)>', (folder / "index.html").read_text()):
            file = {"filename": name, "url": name, "hashes": {}, "yanked": "yanked" in marks}
            file["size"] = (folder / name).stat().st_size
            files.append(file | dict(re.findall(r'data-(upload-time)="(.*?)"', marks)))
        versions = sorted({file["filename"].split("-")[1] for file in files})
        page = {"meta": {"api-version": "1.1"}, "name": folder.name, "versions": versions, "files": files}
        body = json.dumps(page).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return BytesIO(body)

    def copyfile(self, source, target):
        data = source.read()
        cut = self.server.cuts_short
        target.write(data[: len(data) // 2] if cut and f"/{cut}" in self.path else data)

    def log_message(self, *arguments):
        pass
