"""Installed away from the checkout, the package gives, runs, checks and exports lessons."""

import importlib.util
import os
import re
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from course import material
from tests.support.notebooks import ROOT, points, save, solved

RUN_A_LESSON = """
import nbclient, nbformat
notebook = nbformat.read("05_masks.ipynb", as_version=4)
last = nbformat.v4.new_code_cell("import course; print(course.__file__, pieces.mine)")
notebook.cells.append(last)
nbclient.execute(notebook, shutdown_kernel="immediate")
print(notebook.cells[-1].outputs[0].text)
"""
USE_THE_EXPORT = "import my_transformer; print(my_transformer.causal_mask(2).tolist())"
# With the build backend installed, pip needs no network.
PIP_OPTIONS = ["--no-deps", *["--no-build-isolation"] * bool(importlib.util.find_spec("hatchling"))]


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_an_install_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    run(sys.executable, "-m", "pip", "wheel", *PIP_OPTIONS, ROOT, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")

    # A new environment that borrows this one's dependencies, but not its editable install.
    home = tmp_path / "environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()), "utf-8")
    python = Path(paths["scripts"], "python")
    run(python, "-m", "pip", "install", "--ignore-installed", *PIP_OPTIONS, wheel, cwd=tmp_path)

    command = Path(paths["scripts"], "decoder-course")
    run(command, "start", "--no-launch", cwd=tmp_path)
    run(command, "start", "class", "--instructor", "--no-launch", cwd=tmp_path)
    for folder in ("my-course", "class/source"):
        assert sorted(p.stem for p in tmp_path.glob(f"{folder}/*/*")) == material.lesson_names()
    for page in (material.START_PAGE, material.GLOSSARY):
        assert "Attention" in (tmp_path / "my-course" / page).read_text(encoding="utf-8")

    save(solved("04_attention"), tmp_path / "my-course")
    lesson = save(solved("05_masks"), tmp_path / "my-course")
    said = run(python, "-c", RUN_A_LESSON, cwd=lesson.parent)
    assert str(home) in said and "'attention'" in said

    total = sum(points("05_masks").values())
    assert f"{total:g} of {total:g}" in run(command, "check", lesson, cwd=tmp_path)
    assert "answers to 7 of" in run(command, "export", cwd=tmp_path)
    assert run(python, "-c", USE_THE_EXPORT, cwd=tmp_path).strip() == "[[0.0, -inf], [0.0, 0.0]]"


def test_the_conda_environment_has_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = re.findall(r"(?m)^  - (\S+)", (ROOT / "environment.yml").read_text(encoding="utf-8"))
    on_conda = {"torch": "pytorch-cpu", "matplotlib": "matplotlib-base"}
    on_conda |= {"huggingface-hub": "huggingface_hub", "tzdata": "python-tzdata"}
    wanted = [
        re.sub(r"^[\w-]+", lambda m: on_conda.get(m[0], m[0]), d) for d in project["dependencies"]
    ]
    missing = [dependency for dependency in wanted if dependency not in listed]
    assert [name.partition(">")[0] for name in missing] == ["resvg-py"]  # not on conda-forge
