"""What the page's server refuses, and what it leaves behind."""

import signal
import socket
from urllib.parse import urlencode, urlsplit

import pytest
from app.asking import ask, view


def test_only_its_own_address_is_answered(server):
    port = urlsplit(server.address).port
    assert urlsplit(server.address).hostname == "127.0.0.1"
    assert (
        ask(server)[0] == ask(server, Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    )
    for path, method in ("", "GET"), ("view", "GET"), ("upload?name=a.csv", "POST"):
        for wrong in (
            {"token": "/"},
            {"token": "/guess/"},
            {"Host": f"other.test:{port}"},
            {"Origin": "http://other.test"},
            {"Origin": "null"},
        ):
            assert ask(server, path, method, **wrong)[0] == 403


def test_no_path_comes_from_the_browser(server, tmp_path):
    (other := tmp_path / "other.csv").write_text("private,y\n1,2\n")
    assert "private" not in view(server, data=str(other))
    status, key = ask(server, f"upload?{urlencode({'name': '../../a*.csv'})}", "POST", b"x,y\n1,2\n2,3\n")
    assert status == 200
    assert [path.name for path in server.temporary.glob(f"*/{key}/*")] == ["a_.csv"]


def test_a_large_upload_is_refused_before_it_is_sent(server):
    status, text = ask(server, "upload?name=a.csv", "POST", **{"Content-Length": str(10**9 + 1)})
    assert (status, "1,000 MB" in text) == (413, True)


def test_an_error_does_not_show_the_temporary_folder(server):
    _, key = ask(server, "upload?name=empty.csv", "POST", b"")
    text = view(server, data=key)
    assert 'class="error"' in text
    assert str(server.temporary) not in text


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_uploads_are_deleted_when_it_ends(start, name):
    with start() as running:
        ask(running, "upload?name=a.csv", "POST", b"x,y\n1,2\n")
        assert list(running.temporary.rglob("a.csv"))
        running.process.send_signal(getattr(signal, name))
        assert running.process.wait(30) == 0
        assert not list(running.temporary.iterdir())


def test_what_cannot_start_says_why(run, monkeypatch):
    assert "nowhere.csv" in run("app", "nowhere.csv", "--no-browser").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in run("app", "--no-browser", "--port", taken.getsockname()[1]).err
    monkeypatch.setattr("sumsq.cli.app.find_spec", lambda _: None)
    assert "sumsq[app]" in run("app").err
