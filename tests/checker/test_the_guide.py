"""The example in docs/adding-an-exercise.md works as printed."""

import importlib
import re
from pathlib import Path

from autograder import catalogue, evaluate

GUIDE = Path(__file__).parents[2] / "docs" / "adding-an-exercise.md"


def test_the_example_judges_and_diagnoses(tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "guide_example.py").write_text("\n\n".join(blocks), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    exercise = importlib.import_module("guide_example").exercise
    monkeypatch.setitem(catalogue.exercises(), "rms_norm", exercise)

    def right(x, eps=1e-5):
        return x * ((x * x).mean(-1, True) + eps) ** -0.5

    def summed(x, eps=1e-5):
        return x * ((x * x).sum(-1, True) + eps) ** -0.5

    assert evaluate("rms_norm", right).passed
    assert evaluate("rms_norm", summed).mistakes == ["rms-sum-for-mean"]
