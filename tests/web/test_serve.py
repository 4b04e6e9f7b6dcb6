"""The command, up to the moment when it would start to answer."""

import socket
import webbrowser

import pytest
from web.sites import Site, csv_of, wait_until

from curecast.web import server

REGISTER = "Batch,Cement,Water,7 days,28 days\nP1,300,170,24,35\nP2,320,170,27,38\nP3,340,170,30,\n"


@pytest.fixture
def serve(run, monkeypatch):
    """Run the command. `serve.apps` collects what it would have served."""

    def command(*arguments):
        return run("serve", "--port", "0", "--no-browser", *arguments)

    command.apps = []
    monkeypatch.delenv("CURECAST_TOKEN", raising=False)
    monkeypatch.setattr(server, "run", lambda app, _: command.apps.append(app))
    return command


def test_serving_twice_duplicates_nothing_and_never_writes_the_register(serve, tmp_path):
    (register := tmp_path / "a.csv").write_bytes(REGISTER.encode())
    assert "3 new batches" in serve("a.csv").err
    with Site(tmp_path / "a.csv.sqlite") as site:
        site.post("measurements", batch="P3", age_days=14, strength_mpa=35)
        site.load(REGISTER.replace("30,\n", "30,41\n").replace(",35\n", ",36\n"), "a.csv")
    assert serve("a.csv").code == 0
    with Site(tmp_path / "a.csv.sqlite") as site:
        assert site.strengths("P3") == [(7, 30), (14, 35), (28, 41)]
        assert site.strengths("P1") == [(7, 24), (28, 36)]
    assert register.read_bytes() == REGISTER.encode()


def test_each_register_has_its_own_database(serve, tmp_path, register_table):
    (tmp_path / "a.csv").write_text(REGISTER, "utf-8")
    (tmp_path / "b.csv").write_text(csv_of(register_table), "utf-8")
    for name in ("a.csv", "b.csv"):
        assert str(tmp_path.resolve() / f"{name}.sqlite") in serve(name).err
    with Site(tmp_path / "a.csv.sqlite") as site:
        assert site.get("batches")["total"] == 3


def test_the_demo_leaves_no_file_and_keeps_its_lab_out_of_the_prior(serve, tmp_path):
    (tmp_path / "curecast.sqlite").write_bytes(b"the user's")
    assert serve("--demo").code == 0
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the user's"]
    service = serve.apps[0].state.service
    assert service.refits.excludes == "cambridge" and not service.database.path.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.xlsx"], "Cannot read"),
        (["bad.csv"], "-170"),
        (["bad.csv", "--database", "bad.csv"], "--database"),
        (["--demo", "--database", "mine.sqlite"], "data of its own"),
        (["--token", "short"], "16 characters"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_database(serve, tmp_path, arguments, words):
    (tmp_path / "bad.csv").write_text(REGISTER.replace("320,170", "320,-170"), "utf-8")
    finished = serve(*arguments)
    assert finished.code == 2 and words in finished.err
    assert [path.name for path in tmp_path.iterdir()] == ["bad.csv"]


def test_another_address_is_refused_before_any_socket_is_made(serve, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It tried to bind."))
    finished = serve("--host", "0.0.0.0")
    assert finished.code == 2 and "CURECAST_TOKEN" in finished.err


def test_a_port_in_use_is_explained(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        finished = serve("--port", taken.getsockname()[1])
    assert finished.code == 2 and "--port" in finished.err


def test_the_browser_is_opened_on_loopback(serve, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    assert serve("--browser").code == 0
    assert wait_until(lambda: opened)[0].startswith("http://127.0.0.1:")
