"""Keys and DSSE signatures. Only Ed25519 and P-256 are taken, because cosign verifies those."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from backport.errors import InputError

PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MAKE_KEY = "Make one with: openssl genpkey -algorithm ed25519 -out backport-key.pem"
_PEM_BLOCK = re.compile(rb"-----BEGIN PUBLIC KEY-----.*?-----END PUBLIC KEY-----", re.DOTALL)
_SSH_LINE = re.compile(rb"^(?!\s*#).*?((?:sk-)?(?:ssh|ecdsa)-[\w@.-]+ +AAAA[A-Za-z0-9+/=]+)", re.MULTILINE)
_LARGEST_KEY_FILE = 1 << 20


@dataclass(frozen=True)
class PublicKey:
    """`id` is the fingerprint that `ssh-keygen -l` prints, and `text` the key in OpenSSH form."""

    id: str
    text: str
    _key: Any = field(repr=False, compare=False)

    def verifies(self, envelope: Mapping[str, Any]) -> bool:
        """Whether any signature of the envelope is this key's. Key ids are only hints, so each one is tried."""
        from securesystemslib.dsse import Envelope
        from securesystemslib.exceptions import VerificationError

        for signature in envelope["signatures"]:
            try:
                single = {**envelope, "signatures": [{"keyid": self.id, "sig": signature["sig"]}]}
                Envelope.from_dict(single).verify([self._key], 1)
            except (VerificationError, ValueError):
                continue
            return True
        return False


@dataclass(frozen=True)
class Signer:
    public: PublicKey
    _signer: Any = field(repr=False)

    def sign(self, payload: bytes) -> dict[str, Any]:
        """A DSSE envelope of an in-toto Statement."""
        from securesystemslib.dsse import Envelope

        envelope = Envelope(payload, PAYLOAD_TYPE, {})
        envelope.sign(self._signer)
        return dict(envelope.to_dict())


def load_signer(path: Path | str) -> Signer:
    """An unencrypted private key, in OpenSSH or PEM form."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from securesystemslib.signer import CryptoSigner

    data = _read(path)
    if b"PRIVATE KEY-----" not in data:
        is_public = _PEM_BLOCK.search(data) or _SSH_LINE.search(data)
        message = "this is a public key, and signing needs the private one" if is_public else "this is not a key"
        raise InputError(message, where=str(path), hint=_MAKE_KEY)
    is_ssh = b"BEGIN OPENSSH PRIVATE KEY" in data
    try:
        private = (serialization.load_ssh_private_key if is_ssh else serialization.load_pem_private_key)(data, None)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        if b"ENCRYPTED" in data or re.search("password|encrypted", str(error), re.IGNORECASE):
            hint = f"Keep a key without a passphrase for signing records. {_MAKE_KEY}"
            raise InputError("this key is encrypted", where=str(path), hint=hint) from None
        raise InputError("this private key cannot be read", where=str(path), hint=_MAKE_KEY) from None
    public = _public_key(private.public_key(), str(path))
    return Signer(public, CryptoSigner(private, public._key))


def load_public_keys(path: Path | str) -> list[PublicKey]:
    """Every key of a file: PEM blocks, or OpenSSH lines as in `authorized_keys` and `allowed_signers`."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization

    data = _read(path)
    if b"PRIVATE KEY-----" in data:
        hint = "Give the public half: the .pub file, or the output of `openssl pkey -pubout`."
        raise InputError("this is a private key", where=str(path), hint=hint)
    try:
        keys: list[Any] = [serialization.load_pem_public_key(block) for block in _PEM_BLOCK.findall(data)]
        keys += [serialization.load_ssh_public_key(line) for line in _SSH_LINE.findall(data)]
    except (ValueError, UnsupportedAlgorithm):
        raise InputError("this public key cannot be read", where=str(path)) from None
    if not keys:
        raise InputError("there is no public key in this file", where=str(path), hint="Give a PEM or OpenSSH key.")
    return [_public_key(key, str(path)) for key in keys]


@cache
def stated_key(text: str) -> PublicKey | None:
    """The key that a record says it was signed with. It shows damage, and proves nothing about the signer."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization

    try:
        return _public_key(serialization.load_ssh_public_key(text.encode()), "")
    except (ValueError, UnsupportedAlgorithm, InputError):
        return None


def _read(path: Path | str) -> bytes:
    if "PRIVATE KEY" in str(path):  # The error must not repeat it.
        raise InputError("a key was given where its file's path belongs", hint="Write the key to a file first.")
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(_LARGEST_KEY_FILE).replace(b"\r\n", b"\n")
    except OSError as error:
        raise InputError(f"the key cannot be read: {error.strerror}", where=str(path)) from None


def _public_key(key: Any, where: str) -> PublicKey:
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
    from securesystemslib.signer import SSlibKey

    curve = key.curve.name if isinstance(key, ec.EllipticCurvePublicKey) else None
    if not isinstance(key, ed25519.Ed25519PublicKey) and curve != "secp256r1":
        kind = "RSA" if isinstance(key, rsa.RSAPublicKey) else curve or type(key).__name__.removesuffix("PublicKey")
        raise InputError(f"{kind} keys are not supported: use Ed25519 or P-256", where=where, hint=_MAKE_KEY)
    text = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
    digest = hashlib.sha256(base64.b64decode(text.split()[1])).digest()
    fingerprint = "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
    return PublicKey(fingerprint, text, SSlibKey.from_crypto(key, keyid=fingerprint))
