"""Small web servers on loopback: a site of fixed pages, a certificate for it, and a proxy."""

import contextlib
import datetime
import ipaddress
import json
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def certificate(folder):
    """A file to trust, and a server's context, for localhost and 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=lockstep test"), datetime.timedelta(1)
    hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, public, private = serialization.Encoding.PEM, folder / "ca.pem", folder / "key.pem"
    public.write_bytes(signed.public_bytes(pem))
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, private)
    return public, context


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.command, self.path, self.headers))
        self.rfile.read(int(self.headers.get("content-length", 0)))
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        page = page(self) if callable(page) else page
        if isinstance(page, dict):
            page = 200, {"content-type": "application/json"}, json.dumps(page).encode()
        status, headers, body = page
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "content-length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.seen.append((self.command, self.path, self.headers))
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {self.connection: far, far: self.connection}
            with contextlib.suppress(OSError):
                while ready := select.select(other, [], [], 30)[0]:
                    if not (data := ready[0].recv(65536)):
                        break
                    other[ready[0]].sendall(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def site(pages, tls=None):
    """Gives its origin and the requests so far. It also tunnels, to ports on loopback only.

    A page is JSON, a (status, headers, body), or a function from the request to either.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.seen = pages, []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", server.seen
        finally:
            server.shutdown()
