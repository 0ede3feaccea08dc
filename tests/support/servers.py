"""An HTTP or HTTPS server on this machine, whose pages are a dictionary."""

import datetime
import http.server
import ipaddress
import ssl
import threading
from contextlib import contextmanager


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        replies = self.server.pages.get(self.path, [(404, {}, b"")])
        status, headers, body = replies.pop(0) if replies[1:] else replies[0]
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(certificate=None):
    """`pages` maps a path to its replies, each (status, headers, body). The last reply repeats."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.pages, server.requests = {}, []
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def private_authority(folder):
    """The files of an authority, which like many breaks RFC 5280's strict rules, and of a server's certificate."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    now, day, pem = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(1), serialization.Encoding.PEM

    def issue(name, owner, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={text}") for text in ("Authority", name))
        draft = x509.CertificateBuilder(issuer, subject, owner.public_key(), x509.random_serial_number())
        draft = draft.not_valid_before(now - day).not_valid_after(now + day).add_extension(extension, critical=False)
        return draft.sign(signer, hashes.SHA256()).public_bytes(pem)

    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "authority.pem").write_bytes(issue("Authority", signer, x509.BasicConstraints(True, None)))
    (folder / "server.pem").write_bytes(issue("Server", key, names) + secret)
    return folder / "authority.pem", folder / "server.pem"
