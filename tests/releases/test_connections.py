"""How indexes are reached: their errors, and the certificates of pip, uv, requests and OpenSSL."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from perfcore.environments import conda_forge
from perfcore.environments.installer import Installer
from perfcore.environments.pip_settings import parse_pip_settings, read_pip_settings
from perfcore.releases.index import files_of
from perfcore.support.errors import Outage, PerfcoreError


@pytest.fixture
def lib(index):
    index.add("lib", "1.0")
    return index


def listed(name="lib"):
    return [str(file.version) for file in files_of(name, read_pip_settings())]


def locked(folder, name="lib"):
    return Installer(Path(sys.executable), folder).lock([name])


def test_403_means_missing_and_the_next_index_is_asked(lib, pip, tmp_path):
    with lib.served(missing=403) as server:
        pip(index=server.url, extra_indexes=(f"{server.url}/empty",))
        assert listed() == ["1.0"]
        assert locked(tmp_path) == {"lib": "1.0"}
        assert listed("absent") == []
        with pytest.raises(PerfcoreError, match="absent") as raised:
            locked(tmp_path, "absent")
    assert not isinstance(raised.value, Outage)


@pytest.mark.parametrize(("path", "status"), [("/lib/", 401), ("/lib/", 503), (".whl", 403)])
def test_a_refusal_that_lasts_is_an_outage_and_no_fault_of_the_package(lib, pip, tmp_path, path, status):
    with lib.served() as server:
        pip(index=server.url, retries="0")
        server.errors = {path: [status] * 20}
        with pytest.raises(Outage, match=str(status)):
            locked(tmp_path)
        if path != ".whl":
            with pytest.raises(Outage, match=str(status)):
                listed()


def test_a_wrong_password_for_one_of_several_indexes_stops_the_command(lib, pip, tmp_path):
    with lib.served(login="ann:right") as server:
        pip(index=lib.url, extra_indexes=(server.url.replace("right", "outdated"),))
        with pytest.raises(Outage, match="401 Unauthorized") as raised:
            locked(tmp_path)
    assert "outdated" not in str(raised.value)


def test_a_setting_that_is_empty_leaves_the_configured_one():
    listing = ":env:.index-url=''\nglobal.index-url='https://mirror.example.org/simple'"
    assert parse_pip_settings(listing).index == "https://mirror.example.org/simple"


@given(st.text(st.characters(exclude_categories=()), min_size=1))
@example('C:\\new\\été\\证书\'s "best"\n\udcff.pem')
def test_a_setting_is_read_as_pip_was_given_it(value):
    assert parse_pip_settings(f"global.cert={value!r}").certificate == value


def test_reading_the_settings_builds_no_syntax_tree(monkeypatch):
    """They are read in a background thread, where that can crash the main thread on Python 3.11.7."""
    monkeypatch.setenv("PIP_RETRIES", "17")
    with monkeypatch.context() as patch:
        patch.delattr("ast.parse")
        assert read_pip_settings().retries == "17"


@pytest.mark.parametrize("status", [429, 503])
def test_a_page_that_fails_once_is_asked_for_again(lib, pip, status):
    with lib.served() as server:
        pip(index=server.url)
        server.errors = {"/lib/": [status]}
        assert listed() == ["1.0"]
        assert server.errors == {"/lib/": []}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """An authority, a server's certificate from it, and another authority."""
    folder = tmp_path_factory.mktemp("cés and spaces")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    script = f"""
        mkdir folder
        {new} -subj /CN=ours -keyout ours.key -out folder/ours.pem
        {new} -subj /CN=other -keyout other.key -out other.pem
        {new} -subj /CN=server -keyout server.key -out server.crt -CA folder/ours.pem -CAkey ours.key \\
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
        cat server.crt server.key > server.pem
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    saved_on_windows = "\ufeff" + (folder / "folder/ours.pem").read_text().replace("\n", "\r\n")
    (folder / "windows.pem").write_bytes(saved_on_windows.encode())
    return folder


@pytest.fixture
def secure(lib, pip, keys):
    with lib.served(certificate=keys / "server.pem") as server:
        pip(index=server.url, retries="0")
        yield server


@pytest.mark.parametrize(
    "named",
    [
        {"REQUESTS_CA_BUNDLE": "windows.pem"},
        {"CURL_CA_BUNDLE": "folder/ours.pem", "SSL_CERT_FILE": "absent.pem"},
        {"SSL_CERT_FILE": "folder/ours.pem", "cert": "other.pem"},
        {"SSL_CERT_DIR": "folder", "REQUESTS_CA_BUNDLE": "other.pem"},
        {"cert": "folder", "REQUESTS_CA_BUNDLE": "other.pem"},
    ],
    ids=" ".join,
)
def test_every_setting_for_an_authority_counts(secure, pip, keys, tmp_path, monkeypatch, named):
    for name, path in named.items():
        if name == "cert":
            pip(index=secure.url, certificate=str(keys / path))
        else:
            monkeypatch.setenv(name, str(keys / path))
    assert listed() == ["1.0"]
    assert locked(tmp_path) == {"lib": "1.0"}


@pytest.mark.parametrize("variable", ["UV_SYSTEM_CERTS", "UV_NATIVE_TLS"])
def test_the_systems_authorities_count_beside_a_named_one(secure, keys, tmp_path, monkeypatch, variable):
    monkeypatch.setattr("perfcore.environments.certificates._SYSTEM_FOLDER", str(keys / "folder"))
    monkeypatch.setenv(variable, "true")
    assert "SSL_CERT_FILE" not in read_pip_settings().uv_variables()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(keys / "other.pem"))
    assert listed() == ["1.0"]
    assert locked(tmp_path) == {"lib": "1.0"}


def test_an_unknown_authority_is_refused_unless_the_host_is_trusted(secure, keys, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(keys / "other.pem"))
    for ask in (listed, lambda: locked(tmp_path)):
        with pytest.raises(Outage, match="Name a PEM file"):
            ask()
    monkeypatch.setenv("UV_INSECURE_HOST", f"127.0.0.1:{secure.server_port}")
    assert listed() == ["1.0"]
    assert locked(tmp_path) == {"lib": "1.0"}


def test_pythons_are_downloaded_under_the_same_authorities(secure, lib, keys, tmp_path, monkeypatch):
    import rattler

    record = {"name": "python", "version": "3.13.0", "build": "0_cp313", "build_number": 0, "depends": []}
    (lib.folder / "noarch").mkdir()
    (lib.folder / "noarch/repodata.json").write_text(
        json.dumps({"packages": {"python-3.13.0-0.tar.bz2": record}})
    )
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(keys / "windows.pem"))
    gateway = rattler.Gateway(cache_dir=tmp_path / "cache", client=conda_forge.new_client())
    ((found,),) = asyncio.run(gateway.query([secure.url], ["noarch"], ["python"]))
    assert str(found.build) == "0_cp313"
