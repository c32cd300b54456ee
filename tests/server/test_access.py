import socket
import subprocess

import pytest

from tests.server.helpers import build_invocation, set_status, start_server

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(headers, status_code, client):
    assert client.base_url.host == "127.0.0.1"
    assert client.get("/run", headers=headers).status_code == status_code


@pytest.mark.parametrize(
    ("flags", "token", "message"),
    [
        (["--host", "0.0.0.0"], "", "requires a token: set KBTEXT_TOKEN"),
        ([], "short", "KBTEXT_TOKEN: expected at least 16"),
        (["--port", "65536"], "", "--port: expected a number from 0 to 65535"),
        (["--port", "{busy_port}"], "", "Address already in use"),
        (["--port", "0", "--decisions", "{run}/run.json"], "", "is not a database"),
    ],
)
def test_invalid_flags_fail_before_tensorflow(flags, token, message, served_run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        flags = [x.format(busy_port=listener.getsockname()[1], run=served_run) for x in flags]
        invocation = build_invocation(served_run, *flags, token=token)
        invocation["env"]["PYTHONPROFILEIMPORTTIME"] = "1"
        result = subprocess.run(**invocation, capture_output=True, timeout=120)
    assert result.returncode
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert " tensorflow\n" not in result.stderr


def test_token_guards_data_and_decision_survives_kill(client, served_run, open_page):
    with start_server(served_run, token=TOKEN) as (process, guarded):
        assert guarded.get("/health").json() == {"status": "ok"}
        for path, operations in guarded.get("/openapi.json").json()["paths"].items():
            for method in operations if path != "/health" else ():
                assert guarded.request(method, path).status_code == 401

        page = open_page("#review", guarded)
        page.get_by_label("Enter the server's token").fill(TOKEN[::-1])
        page.keyboard.press("Enter")
        page.get_by_label("That token is not valid").fill(TOKEN)
        page.keyboard.press("Enter")
        page.wait_for_selector(".card:focus")

        guarded.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "example.test"})
        assert guarded.get("/run", headers={"Origin": "http://other.test"}).status_code == 403
        assert set_status(guarded, ("Peru", "borders", "Spain"), "rejected").is_success
        process.kill()
        process.wait()

        page.keyboard.press("a")
        assert "Not saved" in page.wait_for_selector("#error").inner_text()
        assert not page.locator("[data-status=accepted]").count()
    assert client.get("/review/counts").json() == {"accepted": 0, "rejected": 1}
