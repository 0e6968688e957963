"""The requirements of an export. What no index has, such as textsweep, goes with it as a wheel."""

import base64
import hashlib
import importlib.util
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import Distribution, entry_points, version
from pathlib import Path

WHEELS = "wheels"
# What the host imports to predict and to serve.
_ALWAYS = (
    *("annotated-types", "chardet", "cloudpickle", "filelock", "httptools", "joblib", "narwhals"),
    *("numpy", "pluggy", "regex", "rich", "starlette", "textsweep", "threadpoolctl", "uvicorn"),
)
_WHEEL = "Wheel-Version: 1.0\nGenerator: textsweep\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_requirements(needed: Iterable[str], folder: Path) -> list[str]:
    """Returns the lines of requirements.txt. pip looks for the wheels beside that file."""
    plugins = {p.dist.name: p.dist for p in entry_points(group="textsweep") if p.dist}
    lines = [f"--find-links {WHEELS}"]
    (folder / WHEELS).mkdir()
    for name in sorted({*_ALWAYS, *needed}):
        files = _files_of(plugins[name]) if name in plugins else {}
        if files and not any(file.endswith((".so", ".pyd")) for file in files):
            lines.append(f"{name}=={_write_wheel(plugins[name], files, folder / WHEELS)}")
        else:
            lines.append(f"{name}=={version(name)}")
    return lines


def _files_of(package: Distribution) -> dict[str, bytes]:
    """Wherever they are: an editable install lists none of them."""
    tops = {point.module.partition(".")[0] for point in package.entry_points}
    tops |= {"textsweep_conf"} if package.name == "textsweep" else set()
    files = {}
    for spec in filter(None, map(importlib.util.find_spec, sorted(tops))):
        for root in map(Path, spec.submodule_search_locations or [str(spec.origin)]):
            for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
                inner = file.relative_to(root).parts
                is_stray = any(part == "__pycache__" or part.startswith(".") for part in inner)
                if file.is_file() and not is_stray:
                    top = spec.name if root.is_dir() else root.name
                    files["/".join([top, *inner])] = file.read_bytes()
    return files


def _write_wheel(package: Distribution, files: Mapping[str, bytes], folder: Path) -> str:
    """It requires nothing, and its version has a local part, which no public index allows."""
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    own_version = f"{package.version.partition('+')[0]}+export{digest}"
    stem = f"{package.name.replace('-', '_').replace('.', '_')}-{own_version}"
    described = {
        "METADATA": f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {own_version}\n",
        "WHEEL": _WHEEL,
        "entry_points.txt": package.read_text("entry_points.txt") or "",
        "licenses/LICENSE": package.read_text("licenses/LICENSE") or "",
    }
    every = {**files, **{f"{stem}.dist-info/{n}": t.encode() for n, t in described.items() if t}}
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in every.items()]
    every[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for name, data in every.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # with no date
    return own_version


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
