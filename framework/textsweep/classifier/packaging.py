"""Works out the requirements of an exported model.

Plugin packages, including textsweep, may be in no package index, so they are bundled as wheels.
"""

import base64
import hashlib
import importlib.util
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import Distribution, entry_points, version
from pathlib import Path

WHEELS = "wheels"
# The packages that textsweep itself imports to predict and to serve.
_BASE_REQUIREMENTS = (
    *("annotated-types", "chardet", "cloudpickle", "filelock", "httptools", "joblib", "narwhals"),
    *("numpy", "pluggy", "regex", "rich", "starlette", "textsweep", "threadpoolctl", "uvicorn"),
)
_WHEEL_METADATA = (
    "Wheel-Version: 1.0\nGenerator: textsweep\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
)


def write_requirements(packages: Iterable[str], folder: Path) -> list[str]:
    """Write the bundled wheels into the export's folder, and return the lines of requirements.txt.

    pip looks for the wheels beside that file.

    Args:
        packages: The packages that the model needs, beyond those that every export needs.
        folder: The export's folder.
    """
    plugins = {p.dist.name: p.dist for p in entry_points(group="textsweep") if p.dist}
    lines = [f"--find-links {WHEELS}"]
    (folder / WHEELS).mkdir()
    for name in sorted({*_BASE_REQUIREMENTS, *packages}):
        files = _files_of(plugins[name]) if name in plugins else {}
        if files and not any(file.endswith((".so", ".pyd")) for file in files):
            lines.append(f"{name}=={_write_wheel(plugins[name], files, folder / WHEELS)}")
        else:
            lines.append(f"{name}=={version(name)}")
    return lines


def _files_of(package: Distribution) -> dict[str, bytes]:
    """Return the contents of a package's files, keyed by their paths in a wheel.

    The files are found through the import system, because an editable install does not list them.
    """
    top_modules = {entry_point.module.partition(".")[0] for entry_point in package.entry_points}
    top_modules |= {"textsweep_conf"} if package.name == "textsweep" else set()
    files = {}
    for spec in filter(None, map(importlib.util.find_spec, sorted(top_modules))):
        for root in map(Path, spec.submodule_search_locations or [str(spec.origin)]):
            for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
                relative_parts = file.relative_to(root).parts
                is_ignored = any(
                    part == "__pycache__" or part.startswith(".") for part in relative_parts
                )
                if file.is_file() and not is_ignored:
                    top = spec.name if root.is_dir() else root.name
                    files["/".join([top, *relative_parts])] = file.read_bytes()
    return files


def _write_wheel(package: Distribution, files: Mapping[str, bytes], folder: Path) -> str:
    """Write a wheel of the files, and return its version.

    The wheel declares no dependencies. Its version has a local part (`+export...`), which no public
    index allows, so pip cannot take another package for it.
    """
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    wheel_version = f"{package.version.partition('+')[0]}+export{digest}"
    stem = f"{package.name.replace('-', '_').replace('.', '_')}-{wheel_version}"
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {wheel_version}\n",
        "WHEEL": _WHEEL_METADATA,
        "entry_points.txt": package.read_text("entry_points.txt") or "",
        "licenses/LICENSE": package.read_text("licenses/LICENSE") or "",
    }
    contents = {**files, **{f"{stem}.dist-info/{n}": t.encode() for n, t in metadata.items() if t}}
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in contents.items()]
    contents[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for name, data in contents.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # with a fixed date
    return wheel_version


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
