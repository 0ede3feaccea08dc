"""A small fork with fixes to carry, keys to sign with, and records with whatever evidence a test needs."""

import hashlib
import json

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from backport.formats.patchset import Alternative, Edit, Origin, PatchSet
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.tree import File
from backport.patch.diffs import changes_between, format_diff
from backport.provenance.build import build_record
from backport.provenance.store import RECORDS, load_records
from backport.read.target import open_target
from backport.result import AdapterChoice, Case, FileDigests, HunkResult, Proof, Result, Run
from support.cli import backport
from support.git import memory_tree, write_files

POOL = "shelf/pool.py"
FAULTY = '''\
"""Pages of a cache."""

PAGE = 16


def pages_needed(length):
    if length < 0:
        raise ValueError(length)
    return length // PAGE


def describe(pool):
    return f"{len(pool)} pages"


def release(pool, page):
    pool.append(page)
    pool.sort()
    return len(pool)
'''
FIXED = FAULTY.replace("length // PAGE", "(length + PAGE - 1) // PAGE")
GUARDED = FAULTY.replace("    pool.append(page)\n", "    if page in pool:\n        return -1\n    pool.append(page)\n")
FORK = {POOL: FAULTY, "shelf/__init__.py": ""}
ROUND_UP = """\
format: 1
name: round-up
version: 1
title: Count a partly filled page
description: A sequence that ends inside a page needs that page too.
origin: {repository: example/shelf, pull_request: 12, author: Origin Author <origin@example.com>}
advisories: [CVE-2099-0001]
edits:
  - name: round up
    alternatives:
      - files: [shelf/pool.py]
        in: pages_needed
        match: return length // PAGE
        replace: return (length + PAGE - 1) // PAGE
        present: ["($_ + PAGE - 1) // PAGE"]
      - files: [shelf/pool.py]
        in: pages_needed
        present: ["-(-$_ // PAGE)"]
"""
HOSTILE = '<script>document.title="taken"</script> <img src=x> | [a](http://example.com) `` @team #7 \x1b[2J\u202e'


def diff(before, after):
    files = {path: None if text is None else File(text.encode()) for path, text in after.items()}
    return format_diff(changes_between(memory_tree(before), files))


def patch_file(path, before, after):
    path.write_bytes(diff(before, after))
    return path


def library(folder):
    return write_files(folder, {"round-up/1/patch.yaml": ROUND_UP})


def apply(fork, *arguments):
    outcome = backport("apply", "-C", fork, "--json", *arguments)
    assert outcome.code == 0, outcome.out + outcome.err
    return outcome.result


def make_key(folder, name="key", kind="ed25519", form="ssh", password=None):
    """The paths of the private and the public half."""
    key = {
        "ed25519": ed25519.Ed25519PrivateKey.generate,
        "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
        "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
        "rsa": lambda: rsa.generate_private_key(65537, 2048),
    }[kind]()
    formats, encodings = serialization.PrivateFormat, serialization.Encoding
    private = {"ssh": formats.OpenSSH, "pem": formats.PKCS8, "sec1": formats.TraditionalOpenSSL}[form]
    lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    ssh = (encodings.OpenSSH, serialization.PublicFormat.OpenSSH)
    public = ssh if form == "ssh" else (encodings.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    (folder / name).write_bytes(key.private_bytes(encodings.PEM, private, lock))
    (folder / f"{name}.pub").write_bytes(key.public_key().public_bytes(*public) + b"\n")
    return folder / name, folder / f"{name}.pub"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def a_fix(name="round-up", version=1, **fields):
    edit = Edit(name="round up", alternatives=(Alternative(files=(POOL,), present=("x",)),))
    origin = Origin(repository="example/shelf", pull_request=12, commit="a1" * 20, author="Origin Author")
    fields = {"title": "Count a partly filled page", "origin": origin, **fields}
    spec = PatchSet(format=1, name=name, version=version, edits=(edit,), **fields)
    return Fix(f"{name}@{version}", "patch-set", spec, sha256(f"{name}@{version}"))


def a_proof(message="assert 1 == 2", **fields):
    def run(outcome, text, message=""):
        cases = [
            Case(id="test_pages[17]", outcome=outcome, shows_bug=True, message=message),
            Case(id="test_pages[16]", outcome="passed"),
            Case(id="test_graph", outcome="skipped", message="no GPU"),
        ]
        return Run(
            cases=cases, command=["pytest", "test_pages.py"], loaded={POOL: sha256(text)}, substitutions=["clock"]
        )

    runs = {"red": run("failed", FAULTY, message), "green": run("passed", FIXED)}
    return Proof(**{"verdict": "proven", "device": "cpu", "versions": {"torch": "2.13.0"}, **runs, **fields})


def a_result(fix, **fields):
    evidence = fields.get("evidence") or a_proof()
    defaults = {
        "status": "applied",
        "method": "adapted",
        "proof": evidence.verdict,
        "evidence": evidence,
        "title": fix.spec.title,
        "adapter": AdapterChoice(name="shelf", reason="it has a pool"),
        "hunks": [HunkResult(path=POOL, method="adapted", rule="round up", definition="pages_needed")],
        "files": [FileDigests(path=POOL, before=sha256(FAULTY), after=sha256(FIXED))],
    }
    return Result(fix=fix.label, **{**defaults, **fields})


def a_record(folder, event="applied", fix=None, result=None, **options):
    """Made by the real builder for the fork in `folder`, after the records that are there, and not saved."""
    fix, target = fix or a_fix(), open_target(folder)
    adapter = Adapter("shelf", "it has a pool", sha256("adapter"), ("shelf",))
    patch = b"" if event == "verified" else diff({POOL: FAULTY}, {POOL: FIXED})
    options = {"patch": patch, "previous": load_records(target.tree), "command": ["backport", "apply"], **options}
    return build_record(event, fix, result or a_result(fix), adapter, target, **options)


def save(folder, record):
    write_files(folder, {f"{RECORDS}/{record.name}": record.data})
    return record


def record_paths(folder):
    return [folder / RECORDS / record.name for record in load_records(open_target(folder).tree)]


def rewrite(path, change):
    """Edit a record's JSON as a careful forger would, and rename it to match its new content."""
    document = json.loads(path.read_text())
    text = json.dumps(change(document) or document)
    path.unlink()
    renamed = path.with_name(f"{path.name.rsplit('.', 2)[0]}.{sha256(text)[:32]}.json")
    renamed.write_text(text)
    return renamed
