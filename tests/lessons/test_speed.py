"""Each fault of lesson 12's fragile module costs its part, and is named."""

import pytest

import reference
from autograder import evaluate
from autograder.wrong_answers import edited

BUFFER = 'self.register_buffer("distance", positions[:, None] - positions, persistent=False)'
TABLE = "positions[:, None] - positions"


@pytest.mark.parametrize(
    ("fault", "part", "mistake"),
    [
        ({BUFFER: f"self.distance = {TABLE}"}, "device", "table-not-a-buffer"),
        ({BUFFER: f"self.distance = nn.Parameter({TABLE})"}, "device", "table-is-a-parameter"),
        ({", device=x.device": ""}, "device", "cpu-tensor-in-forward"),
        ({"-math.inf": "-1e9"}, "dtype", "fp16-mask-constant-overflow"),
        ({".softmax(": ".float().softmax("}, "dtype", "float32-meets-half"),
    ],
)
def test_one_fault_left_in(fault, part, mistake):
    report = evaluate("RecencyAttention", edited(reference.RecencyAttention, fault))
    assert not report.parts[part]
    assert report.mistakes[0] == mistake


@pytest.mark.parametrize(
    "style",
    [
        {BUFFER: f"self.distance = {TABLE}", ":time, :time]": ":time, :time].to(x)"},
        {"-math.inf": "torch.finfo(x.dtype).min"},
        {".softmax(dim=-1)": ".softmax(dim=-1, dtype=torch.float64).to(x.dtype)"},
    ],
)
def test_another_way_to_mend_it_passes(style):
    report = evaluate("RecencyAttention", edited(reference.RecencyAttention, style))
    assert report.passed, report.message
