"""The zip that Gradescope builds its image from.

setup.sh, run_autograder     the two scripts that Gradescope looks for
settings.json                the lesson, and when students see their marks
python-version, requirements.txt     the versions that are installed here
package/                     this very copy of the course's code
course/source/, course/private/      the instructor's lesson and private files
"""

import json
import re
import stat
import sys
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import IO

import autograder
from autograder.roots import FOLDER
from decoder_course import PACKAGES

FORMAT = 1
SCRIPTS = ("setup.sh", "run_autograder")


def write_bundle(file: IO[bytes], source: Path, course: Path | None, visibility: str) -> None:
    """Write an autograder for the lesson whose notebook, with its answers, is `source`."""
    settings = {"format": FORMAT, "lesson": source.stem, "visibility": visibility}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in SCRIPTS:
            script = zipfile.ZipInfo(name)
            script.create_system = 3  # Unix, so that the mode counts in a zip made on Windows
            script.external_attr = (stat.S_IFREG | 0o755) << 16
            archive.writestr(script, Path(__file__).with_name(name).read_text(encoding="utf-8"))
        archive.writestr("settings.json", json.dumps(settings))
        archive.writestr("python-version", "{}.{}".format(*sys.version_info))
        archive.writestr("requirements.txt", "".join(_requirements()))
        archive.write(source, f"course/source/{source.stem}/{source.name}")

        project = Path(autograder.__file__).parent.parent
        folders = {f"package/{name}": project / name for name in PACKAGES}
        if course:
            folders[f"course/{FOLDER}"] = course / FOLDER
        for place, folder in folders.items():
            for path in _files(folder):
                archive.write(folder / path, f"{place}/{path.as_posix()}")


def _requirements() -> Iterator[str]:
    """Each dependency at the version that is installed, so that marks are the same as here."""
    for requirement in metadata.requires("decoder-course") or []:
        if "extra ==" not in requirement:
            name = re.split(r"[^\w.-]", requirement)[0]
            yield f"{name}=={metadata.version(name).partition('+')[0]}\n"


def _files(folder: Path) -> list[Path]:
    """Without caches, hidden files, and the notebooks that an installed package carries."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        path
        for path in paths
        if not any(part[0] == "." or part in ("__pycache__", "bundled") for part in path.parts)
    )
