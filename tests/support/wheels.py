"""Small distributions of our own: as wheels for a real pip, or put into a folder as an installer would."""

import base64
import csv
import hashlib
import io
import shutil
import zipfile

from support.git import encode, write_files


def hash_of(data):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def with_metadata(name, version, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = [(path, hash_of(encode(text)), len(encode(text))) for path, text in files.items()]
    listing = io.StringIO()
    csv.writer(listing).writerows(sorted([*rows, (f"{info}/RECORD", "", "")]))
    return files | {f"{info}/RECORD": listing.getvalue()}


def build_wheel(folder, name, version, files):
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for inner, text in with_metadata(name, version, files).items():
            archive.writestr(inner, text)
    return path


def listed(site, name="engine"):
    """The hash and the size of each file in a distribution's RECORD."""
    lines = [line for record in site.glob(f"{name}-*.dist-info/RECORD") for line in record.read_text().splitlines()]
    return {path: rest for path, *rest in csv.reader(lines)}


def uninstall(site, name="engine"):
    for path in listed(site, name):
        (site / path).unlink(missing_ok=True)
    for info in site.glob(f"{name}-*.dist-info"):
        shutil.rmtree(info)


def install(site, version, files, name="engine"):
    uninstall(site, name)
    return write_files(site, with_metadata(name, version, files))


def assert_record_is_true(site, name="engine"):
    """RECORD lists exactly the files of the package of that name, each with its hash and its size."""
    files = {str(path.relative_to(site)): path.read_bytes() for path in (site / name).rglob("*") if path.is_file()}
    rows = {path: row for path, row in listed(site, name).items() if path.startswith(f"{name}/")}
    assert rows == {path: [hash_of(data), str(len(data))] for path, data in files.items()}
