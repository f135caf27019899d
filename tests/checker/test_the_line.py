"""A failed check points at the line that goes wrong, or at none."""

import ast
import json
import math
import subprocess
import sys
import textwrap
from functools import partial

import pytest

import reference
from autograder import catalogue, evaluate, investigation
from autograder.checks import Case, Exercise, floats
from autograder.locating import mending
from autograder.locating.program import Program
from tests.support.written import marked_line, written

MARKED = {
    "an error that the answer catches is no crash": """
        def softmax(x, dim):
            try:
                x = x.floating()
            except AttributeError:
                pass
            exps = (x - x.amax(dim, keepdim=True)).exp()
            total = exps.sum(0, keepdim=True)  # here
            return exps / total
        """,
    "a wrong axis": """
        def softmax(x, dim):
            shifted = x - x.amax(dim, keepdim=True)
            exps = shifted.exp()
            total = exps.sum(0, keepdim=True)  # here
            return exps / total
        """,
    "a crash whose cause is above it": """
        def attention_scores(query, key):
            turned = key.transpose(0, 1)  # here
            products = query @ turned
            return products / math.sqrt(query.size(-1))
        """,
    "a result that is thrown away": """
        def padding_mask(ids, pad_id, dtype=torch.float32):
            mask = torch.zeros(ids.shape, dtype=dtype, device=ids.device)
            mask.masked_fill(ids == pad_id, -math.inf)  # here
            return mask[:, None, None]
        """,
    "a tensor on the CPU": """
        def shift_right(labels, bos_id):
            rest = labels[:, :-1]
            start = torch.full((len(labels), 1), bos_id)  # here
            return torch.cat([start, rest], 1)
        """,
    "a changed input": """
        def row_shares(x):
            sums = x.sum(-1, keepdim=True)
            x /= sums  # here
            return x
        """,
    "a cut gradient": """
        def dot_products(first, second):
            turned = second.detach().mT  # here
            return first @ turned
        """,
    "a helper in the same cell": """
        def steps(length, past, device):
            keys = torch.arange(past + length, device=device)
            return keys - keys[past + 1 :, None]  # here

        def causal_mask(length, past=0, device=None, dtype=torch.float32):
            ahead = steps(length, past, device) > 0
            return torch.zeros_like(ahead, dtype=dtype).masked_fill(ahead, -math.inf)
        """,
    "one line of a long statement": """
        def shift_right(labels, bos_id):
            return torch.cat(
                [
                    torch.full_like(labels[:, :1], bos_id),
                    labels[:, :-2],  # here
                ],
                dim=1,
            )
        """,
    "a loop over plain lists": """
        def decode(ids, vocab, eos_id):
            word_of, words = {index: word for word, index in vocab.items()}, []
            for index in ids:
                if index == eos_id:
                    continue  # here
                words.append(word_of[index])
            return words
        """,
    "a layer of the wrong size": """
        class FeedForward(nn.Module):
            def __init__(self, d_model, d_ff, activation=torch.relu):
                super().__init__()
                self.expand = nn.Linear(d_model, d_ff)
                self.contract = nn.Linear(d_model, d_ff)  # here
                self.activation = activation
            def forward(self, x):
                return self.contract(self.activation(self.expand(x)))
        """,
    "a sublayer with a wrong input, and a second fault": """
        class DecoderLayer(nn.Module):
            def __init__(self, d_model, heads, d_ff, dropout):
                super().__init__()
                self.self_attention = MultiHeadAttention(d_model, heads)
                self.cross_attention = MultiHeadAttention(d_model, heads)
                self.feed_forward = FeedForward(d_model, d_ff)
                self.self_norm, self.cross_norm, self.feed_forward_norm = (
                    AddNorm(d_model, dropout) for _ in range(3)
                )
            def forward(self, x, memory, self_mask, memory_mask):
                one = self.self_norm(x, self.self_attention(x, x, self_mask)[0])
                read = self.cross_attention(x, memory, memory_mask)[0]  # here
                two = self.cross_norm(one, read)
                return self.feed_forward_norm(two, 2 * self.feed_forward(two))
        """,
    "a step that is left out after a right value": """
        class EncoderLayer(nn.Module):
            def __init__(self, d_model, heads, d_ff, dropout):
                super().__init__()
                self.self_attention = MultiHeadAttention(d_model, heads)
                self.feed_forward = FeedForward(d_model, d_ff)
                self.self_norm = AddNorm(d_model, dropout)
                self.feed_forward_norm = AddNorm(d_model, dropout)
            def forward(self, x, mask):
                read, weights = self.self_attention(x, x, mask)  # here
                return self.feed_forward_norm(x, self.feed_forward(x))
        """,
    "a tensor where a number is wanted": """
        def train_step(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
            optimizer.zero_grad()
            loss = sequence_loss(model.train()(source, shift_right(labels, bos_id)), labels, pad_id)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), clip)
            optimizer.step()
            return loss  # here
        """,
    "a global dict that outlives the call": """
        known = {}
        def bpe_encode(text, ranks, vocab):
            if text not in known:
                ids = []
                for chunk in split_chunks(text):
                    tokens = byte_tokens(chunk)
                    while pairs := [pair for pair in zip(tokens, tokens[1:]) if pair in ranks]:
                        tokens = merge_pair(tokens, min(pairs, key=ranks.get))
                    ids += [vocab[token] for token in tokens]
                known[text] = ids  # here
            return known[text]
        """,
    "a size that is worked out above its layer": """
        class SwiGLU(nn.Module):
            def __init__(self, d_model, d_ff):
                super().__init__()
                hidden = 4 * d_model  # here
                self.gate_proj = nn.Linear(d_model, hidden, bias=False)
                self.up_proj = nn.Linear(d_model, hidden, bias=False)
                self.down_proj = nn.Linear(hidden, d_model, bias=False)
        """,
    "a named mistake that no small change mends": """
        class RMSNorm(nn.Module):
            def __init__(self, d_model, eps=1e-5):
                super().__init__()
                self.weight, self.eps = nn.Parameter(torch.ones(d_model)), eps
            def forward(self, x):
                spread = x.float().var(-1, keepdim=True, unbiased=False)  # here
                scaled = x / (spread + self.eps).sqrt()
                return (scaled * self.weight).to(x.dtype)
        """,
    "a formula that no small change mends": """
        def attention(query, key, value, mask=None):
            scores = attention_scores(query, key)
            weights = scores.relu().square().add(1).reciprocal()  # here
            return weights @ value, weights
        """,
}


@pytest.mark.parametrize("source", MARKED.values(), ids=MARKED)
def test_the_line_is_the_marked_one(source):
    name, piece = written(source)
    report = evaluate(name, piece)
    assert report.line == marked_line(source), report.message
    assert f"Look at line {report.line}, in" in report.message


def test_the_line_is_shown_with_its_values_and_never_with_its_cure():
    message = evaluate(*written(MARKED["a wrong axis"])).message
    assert "total = exps.sum(0, keepdim=True)" in message
    assert "exps: shape (row=2, column=3) = [[" in message
    assert "total, afterwards: shape (1, column=3)" in message
    assert "sum(dim" not in message and "sum(-1" not in message


def test_no_line_where_several_could_be_at_fault():
    source = """
        def learning_rate(step, d_model, warmup):
            early = math.log(step + 7)
            late = math.tanh(warmup + early)
            return late * math.erf(d_model)
        """
    assert evaluate(*written(source)).line is None


def test_no_line_and_no_error_without_source():
    report = evaluate("last_position", eval("lambda x: x[:, 0]"))
    assert (report.passed, report.line) == (False, None)


def test_a_passing_answer_has_no_line():
    assert evaluate(*written("def last_position(x):\n    return x[:, -1]")).line is None


def test_trying_changes_spoils_no_cache_of_the_students():
    source = """
        tables = {}
        def marian_table(length, d_model):
            if (length, d_model) not in tables:
                table = sinusoidal_table(length, d_model)
                tables[length, d_model] = torch.cat([table[:, 1::2], table[:, 0::2]], 1)
            return tables[length, d_model]
        """
    name, piece = written(source)
    evaluate(name, piece)
    for (length, d_model), table in piece.__globals__["tables"].items():
        assert table.equal(
            reference.sinusoidal_table(length, d_model)[
                :, [*range(1, d_model, 2), *range(0, d_model, 2)]
            ]
        )


def test_code_that_writes_files_is_never_run_with_changes(tmp_path):
    source = f"""
        def last_position(x):
            number = 0
            open({str(tmp_path)!r} + "/" + str(number), "w").close()
            return x[:, number]
        """
    assert not evaluate(*written(source)).passed
    assert [path.name for path in tmp_path.iterdir()] == ["0"]


def test_a_change_that_makes_a_loop_endless_is_dropped():
    source = """
        def pad_batch(sequences, pad_id):
            rows, longest = [list(ids) for ids in sequences], max(map(len, sequences))
            for row in rows:
                while len(row) < longest:
                    row.append(pad_id)
            return torch.tensor(rows)[1:]  # here
        """
    assert evaluate(*written(source)).line == marked_line(source)


def test_a_change_that_makes_a_list_feed_itself_is_dropped():
    source = """
        def encode(words, vocab, unk_id, eos_id):
            ids, others = [eos_id], [eos_id]
            ids.extend(map(abs, others))
            return ids
        """
    program = Program(written(source)[1], lambda *_: False)
    with mending._growth_limited(program.tree):
        tree = ast.parse(ast.unparse(program.tree).replace("abs, others", "abs, ids"))
    turns = iter(range(5))
    piece = program.build(tree, _ticking=partial(mending._ticking, lambda: 1 / (4 - next(turns))))
    with pytest.raises(ZeroDivisionError):
        piece([], {}, 0, 1)


def test_the_verdict_stands_when_the_investigation_runs_out_of_time(monkeypatch):
    def endless(*_):
        while True:
            math.sqrt(2)

    monkeypatch.setattr(investigation, "find_line", endless)
    monkeypatch.setattr("autograder.evaluation.INVESTIGATION_SECONDS", 0.3)
    report = evaluate(*written("def last_position(x):\n    return x[:, 0]"))
    assert (report.passed, report.error, report.line) == (False, "", None)
    assert report.proven and "expected:" in report.message


def rms_norm(x):
    mean_square = x.square().mean(-1, keepdim=True)
    return x / mean_square.sqrt()


@pytest.fixture
def own_exercise(monkeypatch):
    def declare(**options):
        case = Case("a batch", x=floats(batch=3, time=4, d_model=5), **options)
        exercise = Exercise("15_mine", rms_norm, {"values": [case]}, ("a", "b", "c"))
        monkeypatch.setitem(catalogue.exercises(), "rms_norm", exercise)

    return declare


SQUEEZES = """
    def rms_norm(x):
        squares = x * x
        roots = squares.mean(-1, keepdim=True).sqrt()
        return (x / roots).squeeze()  # here
    """


def test_a_new_exercise_gets_edges_and_a_line_with_no_code_of_its_own(own_exercise):
    own_exercise()
    report = evaluate(*written(SQUEEZES))
    assert "a batch of one" in report.message or "a smaller input" in report.message
    assert report.line == marked_line(SQUEEZES)


def test_a_private_case_gives_no_line_and_its_edges_are_private(own_exercise):
    own_exercise(private=True)
    report = evaluate(*written(SQUEEZES))
    assert (report.passed, report.line) == (False, None)
    assert "shape" not in report.message


@pytest.mark.slow
def test_in_a_notebook_lines_count_from_the_top_of_the_cell():
    cell = "\n\n" + textwrap.dedent(MARKED["a layer of the wrong size"])
    program = (
        "from IPython import InteractiveShell; shell = InteractiveShell.instance();"
        "shell.run_cell('import torch; from torch import nn; from autograder import evaluate');"
        f"shell.run_cell({json.dumps(cell)}, store_history=True);"
        "shell.run_cell('print(evaluate(\"FeedForward\", FeedForward).line)')"
    )
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert (
        int(said)
        == cell.splitlines().index(next(n for n in cell.splitlines() if "# here" in n)) + 1
    )
