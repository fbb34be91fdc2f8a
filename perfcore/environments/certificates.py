"""The certificate authorities to trust, gathered into one file for uv, requests and rattler.

Each of those tools reads different environment variables to find certificates, and obeys only one of them if
several are set. A single combined file makes all three tools trust the same authorities.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from perfcore.support.files import home, read_limited, write_atomically

_FILE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_SYSTEM_VARIABLES = ("UV_SYSTEM_CERTS", "UV_NATIVE_TLS")
# A Python from conda has an OpenSSL of its own, whose default paths are not the system's.
_SYSTEM_FOLDER = "/etc/ssl/certs"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")
_LARGEST_BUNDLE = 10_000_000

REMEDY = (
    "The server's certificate is not trusted. Name a PEM file with its authority's certificate in "
    "REQUESTS_CA_BUNDLE, SSL_CERT_FILE or pip's `cert`, and check that the file exists."
)


def is_set(value: str) -> bool:
    """Return whether pip and uv treat a setting's value as true."""
    return value.lower() in ("1", "true", "yes", "on", "y", "t")


def named_authorities(pip_cert: str | None, variables: Mapping[str, str]) -> tuple[str, ...]:
    """Return the certificate files and folders named by pip's `cert` setting and by environment variables."""
    folders = variables.get("SSL_CERT_DIR", "").split(os.pathsep)
    named = [pip_cert, *map(variables.get, _FILE_VARIABLES), *folders]
    return tuple(dict.fromkeys(os.path.abspath(os.path.expanduser(each)) for each in named if each))


def wants_system_certificates(variables: Mapping[str, str]) -> bool:
    return any(is_set(variables.get(name, "")) for name in _SYSTEM_VARIABLES)


def bundle(named: tuple[str, ...], with_system: bool) -> Path:
    """Return the path of a PEM file with the certificates in the `named` files and folders.

    `with_system` adds the system's certificates. If `named` yields no certificates, the PEM file holds
    Mozilla's and the system's certificates, which are what pip trusts by default.
    """
    text = _bundle_text(named, with_system)
    path = home() / "certificates" / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.pem"
    if not path.exists():
        write_atomically(path, text)
    return path


@cache
def _bundle_text(named: tuple[str, ...], with_system: bool) -> str:
    found = list(_certificates(named))
    if with_system or not found:
        import ssl

        import certifi

        defaults = ssl.get_default_verify_paths()
        places = [defaults.openssl_cafile, defaults.openssl_capath, _SYSTEM_FOLDER]
        if not found:
            places.append(certifi.where())
        found += _certificates(places)
    return "".join(f"{each}\n" for each in dict.fromkeys(found))


def _certificates(places: Sequence[str]) -> Iterator[str]:
    """Yield the certificates in these files and folders. Unreadable files are skipped, as in OpenSSL."""
    for place in map(Path, places):
        files = sorted(place.glob("*")) if os.path.isdir(place) else [place]
        for file in files:
            with suppress(OSError):
                data = b"\n".join(read_limited(file, _LARGEST_BUNDLE).splitlines())
                yield from (each.decode() for each in _CERTIFICATE.findall(data))
