"""A handout's zip: each lesson's folder, and a list of its files with their checksums."""

import hashlib
import io
import json
import unicodedata
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading.uploads import MOST_IN_OWN, Upload, in_folder, in_zip
from autograder.notebooks import UnreadableNotebook
from autograder.notebooks.format import KEY
from course.handouts import FORMAT, LATER, MANIFEST, HandoutError

NOT_A_HANDOUT = f"It is not a handout: it has no {MANIFEST} from `decoder-course handout`."
AGAIN = "Download it again."
NO_DATE = (1980, 1, 1, 0, 0, 0)
UNIX, ORDINARY_FILE = 3, 0o100644


@dataclass(frozen=True)
class Handout:
    """Each lesson's files, by their paths in its folder. One of them is LESSON.ipynb."""

    homework: str
    lessons: dict[str, dict[str, bytes]]

    @property
    def files(self) -> dict[str, bytes]:
        folders = self.lessons.items()
        return {f"{lesson}/{name}": own[name] for lesson, own in folders for name in sorted(own)}


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def packed(handout: Handout) -> bytes:
    """The zip. It holds no date and no owner, so the same files give the same bytes."""
    checksums = {name: checksum(data) for name, data in handout.files.items()}
    about = {"format": FORMAT, "homework": handout.homework, "files": checksums}
    manifest = json.dumps({KEY: about}, indent=1).encode()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in {MANIFEST: manifest, **handout.files}.items():
            member = zipfile.ZipInfo(name, NO_DATE)
            member.create_system, member.external_attr = UNIX, ORDINARY_FILE << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def read_handout(path: Path) -> Handout:
    """Read all of a zip, or of the folder that a browser has unpacked it into."""
    if not path.exists() and path.suffix.lower() == ".zip" and path.with_suffix("").is_dir():
        path = path.with_suffix("")
    try:
        if path.is_dir():
            if not (path / MANIFEST).exists():
                raise HandoutError(NOT_A_HANDOUT)
            return _handout(list(in_folder(path)))
        with path.open("rb") as file:
            return _handout(in_zip(file, MOST_IN_OWN))
    except OSError as error:
        raise HandoutError(f"{error.strerror}.") from error
    except GradingError as error:
        raise HandoutError(str(error)) from error
    except UnreadableNotebook as error:
        raise HandoutError(f"It is damaged. {error} {AGAIN}") from error


def is_a_handout(path: Path) -> bool:
    """Whether a file is a handout's zip, with nothing added to it or changed."""
    with suppress(HandoutError):
        if path.is_file():
            count = len(read_handout(path).files)
            with zipfile.ZipFile(path) as archive:
                return len(archive.namelist()) == count + 1
    return False


def _handout(uploads: list[Upload]) -> Handout:
    manifests = (upload for upload in uploads if upload.name == MANIFEST)
    if not (manifest := min(manifests, key=lambda upload: len(upload.path), default=None)):
        raise HandoutError(NOT_A_HANDOUT)
    homework, checksums = _manifest(manifest.read())
    found = {upload.path: upload for upload in uploads}  # no path here leads out of its folder
    lessons: dict[str, dict[str, bytes]] = {}
    for name, expected in checksums.items():
        names = unicodedata.normalize("NFC", name).split("/")
        upload = found.get((*manifest.path[:-1], *names))
        if not upload or len(names) < 2 or checksum(data := upload.read(MOST_IN_OWN)) != expected:
            raise HandoutError(f"Its file {name[:100]!r} is missing, or was changed. {AGAIN}")
        lessons.setdefault(names[0], {})["/".join(names[1:])] = data
    if not lessons or any(f"{lesson}.ipynb" not in own for lesson, own in lessons.items()):
        raise HandoutError(f"It lacks a notebook. {AGAIN}")
    return Handout(homework, lessons)


def _manifest(data: bytes) -> tuple[str, dict[str, object]]:
    try:
        manifest = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise HandoutError(f"Its {MANIFEST} is damaged. {AGAIN}") from error
    match manifest.get(KEY) if isinstance(manifest, dict) else None:
        case {"format": int(version)} if version > FORMAT:
            raise HandoutError(LATER)
        case {"format": int(), "homework": str(homework), "files": dict(files)}:
            return homework, files
    raise HandoutError(NOT_A_HANDOUT)
