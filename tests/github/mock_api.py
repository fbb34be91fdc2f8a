"""The part of GitHub's REST API that the actions use, written from its documentation, on this machine.

Lists have pages, with Link headers. A token has permissions, and is refused with 403 without the right one.
The limit on a body's length is not in the documentation; it is that of GitHub's own error message.
"""

import io
import itertools
import json
import re
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

REPOSITORY = {"id": 1, "full_name": "owner/shapes", "owner": {"login": "owner"}}
FORK = {"id": 2, "full_name": "stranger/shapes", "owner": {"login": "stranger"}}
BOT = {"login": "github-actions[bot]", "type": "Bot"}
PERSON = {"login": "someone", "type": "User"}
WEB = "https://github.example/owner/shapes"
READING = "token-that-reads"
WRITING = "token-that-writes"
_GRANTS = {READING: {"actions=read", "pull_requests=read", "issues=read"}}
_GRANTS[WRITING] = _GRANTS[READING] | {"pull_requests=write", "issues=write"}
_ROUTES = []


def route(method, pattern, permission):
    def add(function):
        _ROUTES.append((method, rf"/(?:repos/owner/shapes|repositories/1)/{pattern}", permission, function))
        return function

    return add


class Refused(Exception):
    def __init__(self, status, message, **headers):
        headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        self.answer = status, {"message": message, "status": str(status)}, headers


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in files.items():
            opened.writestr(name, content)
    return archive.getvalue()


class MockGitHub:
    """One repository. `once` lets a test act between two requests, as another job or an outage would."""

    def __init__(self):
        self.runs = {}
        self.artifacts = {}
        self.pulls = []
        self.comments = {}
        self.issues = {}
        self.requests = []
        self.has_issues = True
        self._hooks = []
        self._ids = itertools.count(100)

    def push(self, commit, source=REPOSITORY, branch="topic", base="main", workflow=7):
        """Opens a pull request or moves its head. Returns the id of the run that this starts."""
        head = {"sha": commit, "ref": branch, "repo": source, "label": f"{source['owner']['login']}:{branch}"}
        same = (p for p in self.pulls if (p["head"]["repo"], p["head"]["ref"]) == (source, branch))
        if not (pull := next((each for each in same if each["base"]["ref"] == base), None)):
            self.pulls.append(pull := {"number": len(self.pulls) + 1, "state": "open", "base": {"ref": base}})
        pull["head"], run = head, next(self._ids)
        self.runs[run] = {
            "id": run,
            "workflow_id": workflow,
            "event": "pull_request",
            "head_sha": commit,
            "head_branch": branch,
            "head_repository": source,
            "html_url": f"{WEB}/actions/runs/{run}",
        }
        return run

    def upload(self, run, name, archive):
        number = next(self._ids)
        listed = {"id": number, "name": name, "size_in_bytes": len(archive), "expired": False}
        self.artifacts[number] = run, listed, archive

    def comment(self, pull, body, user=BOT):
        number = next(self._ids)
        url = f"{WEB}/pull/{pull}#issuecomment-{number}"
        self.comments[number] = {"id": number, "pull": pull, "body": body, "user": user, "html_url": url}
        return self.comments[number]

    def issue(self, title, body, user=BOT, **more):
        number = next(self._ids)
        fields = {"title": title, "body": body, "user": user, "html_url": f"{WEB}/issues/{number}"}
        self.issues[number] = {"number": number, "state": "open", **fields, **more}
        return self.issues[number]

    def bodies(self, pull=1):
        return [each["body"] for each in self.comments.values() if each["pull"] == pull]

    def writes(self):
        return [method for method in self.requests if method != "GET"]

    def once(self, method, action, after=False):
        """Calls `action` before or after the next request with this method. It may raise Refused."""
        self._hooks.append((method, after, action))

    def answer(self, method, target, headers, fields):
        parts = urlsplit(target)
        self.requests.append(method)
        if not headers["User-Agent"]:
            raise Refused(403, "Request forbidden by administrative rules.")
        if (grants := _GRANTS.get(str(headers["Authorization"]).removeprefix("Bearer "))) is None:
            raise Refused(401, "Bad credentials")
        for its_method, pattern, permission, function in _ROUTES:
            if method == its_method and (found := re.fullmatch(pattern, parts.path)):
                if permission not in grants:
                    refusal = "Resource not accessible by integration"
                    raise Refused(403, refusal, x_accepted_github_permissions=permission)
                self._call_hook(method, after=False)
                request = {"path": parts.path, "query": dict(parse_qsl(parts.query)), **fields}
                try:
                    answer = function(self, request, *map(int, found.groups()))
                except KeyError:
                    break
                self._call_hook(method, after=True)
                return answer
        raise Refused(404, "Not Found")

    def _call_hook(self, method, after):
        if hook := next((each for each in self._hooks if each[:2] == (method, after)), None):
            self._hooks.remove(hook)
            hook[2]()

    def _page(self, request, items, under=None):
        query = request["query"]
        size = min(int(query.get("per_page", 30)), 100)
        page = int(query.get("page", 1))
        path = request["path"].replace("repos/owner/shapes", "repositories/1")
        last = -(-len(items) // size)
        chosen = items[(page - 1) * size : page * size]
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        links = [f'<{self.url}{path}?{urlencode(query | {"page": n})}>; rel="{r}"' for r, n in pages.items()]
        content = {"total_count": len(items), under: chosen} if under else chosen
        return 200, content, {"Link": ", ".join(links)} if links else {}

    def _body(self, request):
        if len(request["body"]) > 65536:
            raise Refused(422, "Validation Failed: Body is too long (maximum is 65536 characters)")
        return request["body"]

    @route("GET", r"actions/runs/(\d+)", "actions=read")
    def _get_run(self, request, run):
        return 200, self.runs[run], {}

    @route("GET", r"actions/runs/(\d+)/artifacts", "actions=read")
    def _list_artifacts(self, request, run):
        listed = [each for its_run, each, _ in reversed(self.artifacts.values()) if its_run == run]
        return self._page(request, listed, "artifacts")

    @route("GET", r"actions/artifacts/(\d+)/zip", "actions=read")
    def _download(self, request, number):
        if self.artifacts[number][1]["expired"]:
            raise Refused(410, "Artifact has expired")
        return 302, b"", {"Location": f"{self.storage_url}/{number}"}

    def stored(self, method, target, headers, fields):
        """The other host, to which a download is redirected."""
        if headers["Authorization"]:
            raise Refused(400, "The token must not come here")
        return 200, self.artifacts[int(target[1:])][2], {}

    @route("GET", "pulls", "pull_requests=read")
    def _list_pulls(self, request):
        head = request["query"].get("head")
        state = request["query"].get("state", "open")
        pulls = [p for p in self.pulls if head in (None, p["head"]["label"]) and state in ("all", p["state"])]
        return self._page(request, pulls[::-1])

    @route("GET", r"issues/(\d+)/comments", "pull_requests=read")
    def _list_comments(self, request, pull):
        return self._page(request, [each for each in self.comments.values() if each["pull"] == pull])

    @route("POST", r"issues/(\d+)/comments", "pull_requests=write")
    def _create_comment(self, request, pull):
        return 201, self.comment(pull, self._body(request)), {}

    @route("PATCH", r"issues/comments/(\d+)", "pull_requests=write")
    def _update_comment(self, request, number):
        self.comments[number]["body"] = self._body(request)
        return 200, self.comments[number], {}

    @route("DELETE", r"issues/comments/(\d+)", "pull_requests=write")
    def _delete_comment(self, request, number):
        del self.comments[number]
        return 204, b"", {}

    @route("GET", "issues", "issues=read")
    def _list_issues(self, request):
        creator = request["query"].get("creator")
        state = request["query"].get("state", "open")
        issues = [each for each in reversed(self.issues.values()) if state in ("all", each["state"])]
        return self._page(request, [each for each in issues if creator in (None, each["user"]["login"])])

    @route("POST", "issues", "issues=write")
    def _create_issue(self, request):
        if not self.has_issues:
            raise Refused(410, "Issues are disabled for this repo")
        return 201, self.issue(request["title"], self._body(request)), {}

    @route("PATCH", r"issues/(\d+)", "issues=write")
    def _update_issue(self, request, number):
        self._body(request)
        self.issues[number] |= {key: request[key] for key in ("title", "body", "state") if key in request}
        return 200, self.issues[number], {}


@contextmanager
def serving(answer):
    """The address of a server that gives each request to `answer`."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            fields = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            try:
                status, content, headers = answer(self.command, self.path, self.headers, fields)
            except Refused as refused:
                status, content, headers = refused.answer
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(data)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PATCH = do_DELETE = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def mock_github():
    github = MockGitHub()
    with serving(github.answer) as github.url, serving(github.stored) as github.storage_url:
        yield github
