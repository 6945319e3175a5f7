"""The controls in a second engine. Firefox is driven by Marionette, which is built into it."""

import json
import os
import socket
import subprocess
import time

import pytest

from fitproof.report import outline
from tests.report import specimen
from tests.report.programs import program

PREFERENCES = {
    "marionette.port": 0,  # any free one, which it writes into the profile
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # so that nothing else finds a server either
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}
ARROW_RIGHT = "\ue014"


class Firefox:
    """Each message is its length, a colon and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self._receive()  # its greeting
        self.send("NewSession", timeouts={"implicit": 30_000})

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%b" % (len(message), message))
        self.stream.flush()
        _, _, error, answer = self._receive()
        assert not error
        return answer.get("value")

    def find(self, xpath):
        """An element, once it is there."""
        (element,) = self.send("FindElement", using="xpath", value=xpath).values()
        return element

    def click(self, xpath):
        self.send("ElementClick", id=self.find(xpath))

    def text(self, xpath):
        return self.send("GetElementText", id=self.find(xpath))

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))


@pytest.fixture
def firefox(tmp_path):
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    start = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
    environment = os.environ | {"HOME": str(tmp_path), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with subprocess.Popen([*start, "--profile", tmp_path], env=environment) as process:
        try:
            port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()


def test_the_controls_work(firefox, tmp_path, monkeypatch):
    monkeypatch.setattr(outline, "sections", lambda result: specimen.controls())
    specimen.report().save(page := tmp_path / "page.html")
    firefox.send("Navigate", url=page.as_uri())

    firefox.send("ElementSendKeys", id=firefox.find("//input[@type='range']"), text=ARROW_RIGHT)
    assert firefox.text("//td[.='153 caught']/../td") == "caught"
    firefox.click("//button[.='best: 0.19']")
    assert firefox.text("//*[@class='view'][.//td='57 caught']//strong") == "133 rows"

    firefox.click("(//*[contains(@class, 'opens')]//*[contains(@class, 'role-mark')]/*)[4]")
    assert firefox.text("//*[@class='view'][.//p='boosted 1 in w2']//h3") == "boosted 1 over time"
    firefox.find("//*[@class='view']//*[contains(@class, 'mark-line')]")

    firefox.click("//*[@class='view']//summary")
    for _ in range(2):
        firefox.click("//*[@class='view']//th/button[.='X']")
    assert firefox.text("//*[@class='view']//figure//td") == "11"
    firefox.click("//button[.='Copy']")
    firefox.find("//button[.='Copied']")
