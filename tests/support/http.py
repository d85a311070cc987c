"""A real HTTP server on loopback whose answers come from a function."""

import contextlib
import datetime
import selectors
import socket
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    def values(self, name):
        """All values of a parameter that may be repeated."""
        return [value for key, value in parse_qsl(urlsplit(self.target).query) if key == name]


@dataclass
class Response:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, sent)
        self.server.requests.append(request)
        response = self.server.respond(request)
        if response is None:
            self.close_connection = True
            return
        body = response.body.encode() if isinstance(response.body, str) else response.body
        self.send_response(response.status)
        for name, value in {"Content-Length": len(body), **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = answer  # noqa: N815

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """``with Server(respond) as server``. Returning None from ``respond`` drops the connection."""

    request_queue_size = 256

    def __init__(self, respond, host="127.0.0.1", port=0):
        super().__init__((host, port), _Handler)
        self.respond = respond
        self.requests = []
        self.url = f"http://{host}:{self.server_port}"

    def with_tls(self, pem_file):
        """Makes it speak HTTPS, with a new certificate that only ``pem_file`` vouches for."""
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes, serialization
        from cryptography.hazmat.primitives.asymmetric import ec

        key, host = ec.generate_private_key(ec.SECP256R1()), self.server_address[0]
        name = x509.Name.from_rfc4514_string(f"CN={host}")
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))])
        pem = serialization.Encoding.PEM
        pem_file.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            + builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem)
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem_file)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = self.url.replace("http", "https")
        return self

    def __enter__(self):
        self._stop, stopped = socket.socketpair()
        self._accepting = threading.Thread(target=self._accept, args=(stopped,), daemon=True)
        self._accepting.start()
        return self

    def _accept(self, stopped):
        """Unlike ``serve_forever``, it sleeps until there is something to do."""
        with stopped, selectors.DefaultSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while all(key.fileobj is self for key, _ in selector.select()):
                self._handle_request_noblock()

    def __exit__(self, *_):
        if self._accepting.is_alive():
            with self._stop:
                self._stop.send(b".")
        self._accepting.join()
        self.server_close()
