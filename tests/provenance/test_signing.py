import base64
import json
import os
import shutil
import subprocess

import pytest
from google.protobuf.json_format import ParseDict
from in_toto_attestation.predicates.provenance.v1.provenance_pb2 import Provenance
from in_toto_attestation.predicates.test_result.v0 import test_result_pb2
from in_toto_attestation.v1 import statement_pb2
from in_toto_attestation.v1.statement import Statement

from backport.errors import InputError
from backport.provenance.signing import load_public_keys, load_signer
from backport.provenance.statements import PROVENANCE, RECORD, TEST_RESULT, open_envelope, unpack
from backport.result import FileDigests
from support.records import FAULTY, FIXED, POOL, a_fix, a_record, a_result, make_key


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


@pytest.mark.parametrize(
    ("kind", "form"), [("ed25519", "ssh"), ("ed25519", "pem"), ("p256", "ssh"), ("p256", "pem"), ("p256", "sec1")]
)
def test_a_signature_holds_for_its_key_and_payload_only(tmp_path, kind, form):
    private, public = make_key(tmp_path, "ours", kind, form)
    [ours], [other] = load_public_keys(public), load_public_keys(make_key(tmp_path, "other", kind, form)[1])

    envelope = load_signer(private).sign(b"{}")

    assert ours.verifies(envelope)
    assert not other.verifies(envelope)
    assert not ours.verifies({**envelope, "payload": base64.b64encode(b"[]").decode()})
    assert not ours.verifies({**envelope, "signatures": []})
    assert not ours.verifies({**envelope, "signatures": [{"keyid": ours.id, "sig": "not base64"}]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "rsa"}, "RSA keys are not supported"),
        ({"kind": "rsa", "form": "pem"}, "RSA keys are not supported"),
        ({"kind": "p384"}, "secp384r1 keys are not supported"),
        ({"form": "pem", "password": b"phrase"}, "encrypted"),
        ({"kind": "p256", "form": "sec1", "password": b"phrase"}, "encrypted"),
    ],
)
def test_unusable_keys_are_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        load_signer(make_key(tmp_path, **options)[0])


def test_the_wrong_half_or_no_key_at_all_is_named(tmp_path):
    private, public = make_key(tmp_path)
    (tmp_path / "text").write_text("hello")
    (tmp_path / "cut").write_text(private.read_text()[:120])
    for load, path, message in [
        (load_signer, public, "is a public key"),
        (load_signer, tmp_path / "text", "not a key"),
        (load_signer, tmp_path / "cut", "cannot be read"),
        (load_signer, tmp_path / "absent", "No such file"),
        (load_signer, private.read_text(), "^a key was given where its file's path belongs$"),
        (load_public_keys, private, "is a private key"),
        (load_public_keys, tmp_path / "text", "no public key"),
        (load_public_keys, tmp_path, "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path)


def test_one_file_may_hold_a_team_of_keys(tmp_path):
    one, two, gone, pem = (make_key(tmp_path, str(n), form=form) for n, form in enumerate(["ssh"] * 3 + ["pem"]))
    team = tmp_path / "team"
    team.write_text(
        f"{one[1].read_text()}a@example.com {two[1].read_text()}# {gone[1].read_text()}{pem[1].read_text()}"
    )

    assert {key.id for key in load_public_keys(team)} == {load_signer(pair[0]).public.id for pair in (one, two, pem)}


@needs("ssh-keygen")
def test_keys_from_ssh_keygen(tmp_path):
    for name, phrase in (("open", ""), ("locked", "a passphrase")):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", phrase, "-f", tmp_path / name], check=True)
    listed = subprocess.run(["ssh-keygen", "-lf", tmp_path / "open.pub"], check=True, capture_output=True, text=True)

    assert load_signer(tmp_path / "open").public.id == listed.stdout.split()[1]
    with pytest.raises(InputError, match="encrypted"):
        load_signer(tmp_path / "locked")


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("event", ["applied", "upgraded", "reverted", "verified"])
def test_in_toto_attestation_accepts_every_statement(tmp_path, event, signed):
    signer = load_signer(make_key(tmp_path)[0]) if signed else None
    parts = unpack(json.loads(a_record(tmp_path, event, signer=signer).data))
    statements = {name: open_envelope(part) for name, part in parts.items()}
    predicates = {PROVENANCE: Provenance, TEST_RESULT: test_result_pb2.TestResult}

    kinds = {"record": RECORD, "red": TEST_RESULT, "green": TEST_RESULT}
    kinds |= {} if event == "verified" else {"provenance": PROVENANCE}
    assert {name: statement["predicateType"] for name, statement in statements.items()} == kinds
    for statement in statements.values():
        Statement.copy_from_pb(ParseDict(statement, statement_pb2.Statement())).validate()
        if statement["predicateType"] in predicates:
            ParseDict(statement["predicate"], predicates[statement["predicateType"]]())


def test_a_fix_that_only_deletes_still_has_a_subject(tmp_path):
    result = a_result(a_fix(), files=[FileDigests(path=POOL, before="0" * 64, after=None)])
    statement = json.loads(a_record(tmp_path, result=result).data)

    assert statement["subject"] == [{"name": "round-up@1", "digest": {"sha256": a_fix().digest}}]


@needs("cosign")
@pytest.mark.parametrize("kind", ["ed25519", "p256"])
def test_cosign_verifies_a_record_and_rejects_another_key(tmp_path, kind):
    (private, public), (_, other) = (make_key(tmp_path, name, kind, "pem") for name in ("ours", "other"))
    record = a_record(tmp_path, signer=load_signer(private))

    def cosign(envelope, key, predicate, subject):
        (tmp_path / "envelope.json").write_bytes(envelope)
        (tmp_path / "subject").write_text(subject)
        # With a key and without the transparency log, cosign uses no network.
        options = ["--key", key, "--insecure-ignore-tlog", "--new-bundle-format=false", "--type", predicate]
        command = ["cosign", "verify-blob-attestation", *options, "--signature", "envelope.json", "subject"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stderr

    assert cosign(record.data, public, "slsaprovenance1", FIXED)[0] == 0
    code, complaint = cosign(record.data, other, "slsaprovenance1", FIXED)
    assert code != 0 and "signature" in complaint
    assert cosign(record.data, public, "slsaprovenance1", FAULTY)[0] != 0
    parts = unpack(json.loads(record.data))
    for name, predicate, subject in (
        ("record", RECORD, FIXED),
        ("red", TEST_RESULT, FAULTY),
        ("green", TEST_RESULT, FIXED),
    ):
        code, complaint = cosign(json.dumps(parts[name]).encode(), public, predicate, subject)
        assert code == 0, complaint
