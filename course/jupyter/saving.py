"""What JupyterLab does after it has saved one of a student's files."""

from pathlib import Path
from typing import Any

from course import start_page


def after_saving(os_path: str, contents_manager: Any, **details: Any) -> None:
    """Keep the start page's progress up to date."""
    if os_path.endswith(".ipynb"):
        start_page.refresh(Path(contents_manager.root_dir))
