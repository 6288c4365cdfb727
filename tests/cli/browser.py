"""Drives headless Chromium through its debugging pipe."""

import json
import os
import shutil
import subprocess
import tempfile


class Browser:
    """One tab. `problems` holds script errors, refused loads, and requests for other files."""

    def __init__(self):
        self.profile = tempfile.mkdtemp()
        # Chromium takes commands on descriptor 3, and answers on 4.
        start = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        flags = "--headless --no-sandbox --disable-gpu --remote-debugging-pipe --no-first-run"
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        self.process = subprocess.Popen(
            ["timeout", "300", "sh", "-c", start, "sh", *flags.split(), *offline]
            + [f"--user-data-dir={self.profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.unread, self.sent, self.session, self.problems, self.url = b"", 0, {}, [], ""
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")
        size = {"width": 1440, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def close(self):
        self.process.communicate(b'{"id": 0, "method": "Browser.close"}\0')
        shutil.rmtree(self.profile, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has gone, or is not installed"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        fetches = event == "Network.requestWillBeSent" and details["request"]["url"] != self.url
        if fetches or event in ["Runtime.exceptionThrown", "Log.entryAdded"]:
            self.problems.append(details)
        return message

    def call(self, method, **params):
        self.sent += 1
        command = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.sent:
            pass
        return message["result"]

    def run(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, path):
        self.url = path.as_uri()
        self.call("Page.navigate", url=self.url)
        self.run("document.readyState == 'complete' || new Promise(go => onload = () => go())")

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll(`{selector}`)].map(n => n.textContent)")

    def click(self, selector, text):
        found = f"find(node => node.textContent.includes({json.dumps(text)}))"
        self.run(f"[...document.querySelectorAll(`{selector}`)].{found}.click()")
