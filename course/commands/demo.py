"""`decoder-course demo`."""

import secrets
import socket
import tempfile
import threading
import time
import webbrowser
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from course import lecturing
from course.commands import stop

LOOPBACK, USUAL_PORT = "127.0.0.1", 8866


def demo(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="A lecture, such as masks or 4, or a notebook of your own. Default: the index.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"Default: {USUAL_PORT}, or any that is free."),
    ] = None,
    launch: Annotated[bool, typer.Option(help="Open it in the browser.")] = True,
) -> None:
    """Show a lecture, full screen and with live explorers. Needs no network."""
    chosen = None if name is None else _notebook(name)
    notebooks = lecturing.lectures()
    if chosen and chosen not in notebooks:
        notebooks = [chosen]

    token = secrets.token_hex(24)
    with _listen(port) as listener:
        page = f"lecture/{quote(chosen.stem)}" if chosen else ""
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{page}?token={token}"
        typer.echo(f"Open {address}\nTo stop, press Ctrl+C here.")
        if launch:  # the browser starts while Voilà loads, and its request waits at the socket
            threading.Thread(target=_open, args=[address], daemon=True).start()

        from course.lecturing.server import serve

        serve(notebooks, listener, token)


def _open(address: str) -> None:
    """Send the browser there by way of a private file: every user can read its command line."""
    near = Path.home() if Path("/snap").is_dir() else None  # all that a snap's browser may read
    with tempfile.TemporaryDirectory("-lecture", dir=near) as folder:
        link = Path(folder, "open.html")
        link.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', "utf-8")
        webbrowser.open(link.as_uri())
        time.sleep(60)  # for the browser to start


def _notebook(name: str) -> Path:
    path = Path(name)
    if path.suffix == ".ipynb" and path.is_file():
        from course.lecturing.deck import UnreadableLecture, read_deck

        try:
            read_deck(path)
        except UnreadableLecture as error:
            stop(str(error))
        return path.resolve()
    if found := lecturing.find(name):
        return found
    known = "".join("\n  {}  {}".format(*p.stem.split("_", 1)) for p in lecturing.lectures())
    stop(f"There is no lecture or notebook {name!r}. Give one of these numbers or names:{known}")


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            typer.echo(f"Port {USUAL_PORT} is taken, so this uses another.")
            return _listen(0)
        problem = "is not allowed" if isinstance(error, PermissionError) else "is taken"
        stop(f"Port {port} {problem}. Choose another, or leave --port out to get a free one.")
