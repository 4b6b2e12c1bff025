"""Requests to the page's server, as a tab would make them."""

from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit


def ask(server, path="", method="GET", body=None, token=None, **headers):
    parts = urlsplit(server.address)
    connection = HTTPConnection(parts.hostname, parts.port, timeout=60)
    connection.request(method, (token or parts.path) + path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


def view(server, path="view", **choices):
    status, text = ask(server, f"{path}?{urlencode(choices, doseq=True)}")
    assert status == 200, text
    return text


def upload(server, text, name="a.csv"):
    """Returns the file's key."""
    return ask(server, f"upload?name={name}", "POST", text.encode())[1]
