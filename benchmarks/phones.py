"""Text between a phone and a computer, by way of another computer's LAN line, over TLS."""

import base64
import contextlib
import http.client
import json
import ssl
import time
from urllib.parse import urlsplit

from benchmarks.harness import benchmark, seconds, wait_for
from benchmarks.hosts import wait_until_linked
from benchmarks.probes import text
from tests.support.daemons import Devices
from tests.support.phones import DOCUMENT, Phone, enable_line
from uniclip_actors.messages.operations.clipboard import Paste, SendText
from uniclip_actors.messages.values import TEXT, Snapshot


class App:
    """A phone that keeps its connection open. Starting curl would take longer than the request."""

    def __init__(self, device, name="app"):
        phone = Phone(device, name)
        tls = ssl.create_default_context(cafile=phone.authority)
        self._connection = http.client.HTTPSConnection(urlsplit(phone.url).netloc, context=tls)
        login = base64.b64encode(f"{phone.username}:{phone.password}".encode()).decode()
        self._headers = {"Authorization": f"Basic {login}"}
        self.close = self._connection.close

    def ask(self, method, route, body=None):
        self._connection.request(method, route, body, self._headers)
        response = self._connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return answer

    def put(self, **document):
        self.ask("PUT", DOCUMENT, json.dumps(document).encode())

    def document(self):
        return json.loads(self.ask("GET", DOCUMENT))


@benchmark("phone-upload", "phone-download", peers=["curl"])
def phone(run):
    """On loopback. The floor is a request that does nothing."""
    desk, laptop = pair = run.enter_context(Devices(run.folder)).paired("desk", "laptop")
    wait_until_linked(pair)
    app, far = run.enter_context(contextlib.closing(App(enable_line(desk)))), laptop.connect()

    def far_text():
        clip = far.execute(Paste())
        return isinstance(clip, Snapshot) and clip.get(TEXT)

    def upload(data):
        app.put(type="Text", text=data.decode(), hasData=False)
        wait_for(lambda: far_text() == data, step_s=0.0005)

    def download(data):
        """A real phone adds the wait until its next poll."""
        far.submit(SendText(data.decode()))
        wait_for(lambda: app.document()["text"] == data.decode(), step_s=0.0005)

    def times_ms(action):
        taken = []
        for _ in range(4):
            time.sleep(0.1)
            taken.append(1000 * seconds(action, text(100)))
        return taken

    def floor():
        return times_ms(lambda _: app.ask("GET", "/"))

    upload(text(100))
    run.compare("phone-upload", 5, ours=lambda: times_ms(upload), floor=floor)
    run.compare("phone-download", 5, ours=lambda: times_ms(download), floor=floor)
