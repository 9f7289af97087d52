"""A proxy in front of a test service, which records calls and spoils the answers it is told to."""

import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


def drop(handler, forward):
    """The service acts, and its answer is lost."""
    with forward() as answer:
        answer.read()


def cut(handler, forward):
    """Half of the answer arrives."""
    with forward() as answer:
        body = answer.read()
        handler.start(answer.status_code, {**answer.headers, "content-length": len(body)})
        handler.wfile.write(body[: len(body) // 2])


def cut_after(marker):
    """A stream ends after the piece that holds `marker`."""

    def fault(handler, forward):
        with forward() as answer:
            handler.start(answer.status_code, answer.headers)
            for piece in answer.iter_raw():
                handler.wfile.write(piece)
                if marker in piece:
                    return

    return fault


def answer_with(status, headers=None, body=b"<html>Not Lowfold</html>"):
    """The proxy answers, and the service hears nothing."""

    def fault(handler, forward):
        handler.start(status, headers or {})
        handler.wfile.write(body)

    return fault


def pass_on(handler, forward):
    with forward() as answer:
        handler.start(answer.status_code, answer.headers)
        for piece in answer.iter_raw():
            handler.wfile.write(piece)


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = httpx.Request(
            self.command, proxy.upstream + self.path, headers=dict(self.headers), content=body
        )
        proxy.requests.append(request)
        fault = proxy.faults.pop(0) if proxy.faults else pass_on
        with suppress(ConnectionError):
            fault(self, lambda: closing(proxy.http.send(request, stream=True)))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def start(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            if name != "transfer-encoding":  # The answer ends when the connection does.
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(upstream):
    """Yield a server with a `url`, the `requests` so far, and `faults` for the next ones."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy,
        httpx.Client(timeout=120, trust_env=False) as proxy.http,
    ):
        proxy.upstream, proxy.requests, proxy.faults = upstream, [], []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
