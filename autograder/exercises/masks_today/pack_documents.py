import math

import torch
from torch import Tensor

import reference
from autograder.checks import Case, Exercise, Mistake, rules
from autograder.exercises.masks import common as masks
from autograder.exercises.masks_today import common


def with_the_last_length_as_offset(
    documents: list[list[int]],
    device: torch.device | None = None,
    dtype: torch.dtype = torch.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    ids, positions, mask = reference.pack_documents(documents, device, dtype)
    mask, start = torch.full_like(mask, -math.inf), 0
    for length in map(len, documents):
        square = slice(start, start + length)
        mask[0, 0, square, square] = reference.causal_mask(length, 0, device, dtype)
        start = length
    return ids, positions, mask


ALLOWED = "(owner[:, None] == owner).tril()"
OWNER, POSITIONS = "(positions == 0).cumsum(dim=0)", "positions[None]"
any_documents = Case("four documents of any lengths", documents=common.texts(4, 1, 7, 2))
cases = [
    Case("two documents", documents=[[5, 6], [7, 8, 9]]),
    Case("three documents, one with a single token", documents=[[4, 0, 6], [7], [0, 9]]),
    Case("one document", documents=[[4, 4, 2]]),
    Case("one token", documents=[[3]]),
    Case("the same document twice", documents=[[5, 2], [5, 2], [1]]),
    Case("large ids", documents=[[50256, 300], [49151]]),
    any_documents,
]

exercise = Exercise(
    "20_masks_today",
    reference.pack_documents,
    returns=common.RETURNS,
    points={"mask": 2},
    checks={
        "positions": common.only((0, 1), cases),
        "mask": common.only((2,), cases),
        "together": [
            any_documents,
            *rules.conventions(any_documents, gradients=False),
            common.in_bfloat16("a long document", documents=[[5] * 259, [6] * 3]),
        ],
    },
    hints=(
        "Draw the mask for documents of two and three tokens. What do you need to know about a "
        "query and a key, to decide their cell?",
        "Go through the documents once, and note three things for each token: its id, its place "
        "in its document, and the number of its document.",
        "Compare a column of document numbers with a row of them: True means the same document. "
        "`tril` removes the future. Turn the rest into 0 and `-inf`, and add the axes of size 1.",
    ),
    mistakes=[
        Mistake(
            "packed-documents-see-each-other",
            "Your mask is the plain causal mask, so a token can read all the documents before its "
            "own.",
            "A cell is open only if its query and its key belong to the same document.",
            code=[{ALLOWED: "(owner[:, None] >= owner).tril()"}],
        ),
        Mistake(
            "packed-positions-not-reset",
            "Your positions count along the whole row. A later document would get other position "
            "embeddings than it gets alone.",
            "Start again from 0 at each document's first token.",
            code=[{POSITIONS: "torch.arange(len(ids), device=device)[None]"}],
        ),
        Mistake(
            "positions-from-one",
            "Your positions start at 1. A model gives position 0 to a text's first token.",
            "If you count with `cumsum`, the first token has already counted itself.",
            code=[{POSITIONS: "positions[None] + 1"}],
        ),
        Mistake(
            "packed-sees-future",
            "Your documents are kept apart, but inside one, a token can see later tokens. It would "
            "read the token that it must predict.",
            "Each document's square on the diagonal must be a causal mask.",
            code=[{".tril()": ""}],
        ),
        Mistake(
            "causal-transposed",
            "Inside a document, your mask opens the future and blocks the past.",
            "Rows are queries and columns are keys, so the open cells are on and below the "
            "diagonal.",
            code=[{".tril()": ".triu()"}],
        ),
        Mistake(
            "packed-outside-left-open",
            "Each document has its own causal mask, but the cells between two documents are 0. "
            "In a mask that is added, 0 means open, so the documents read each other.",
            "`torch.zeros` and `torch.block_diag` leave 0 outside the squares. Start from `-inf`, "
            "or join booleans and convert them afterwards.",
            code=[{ALLOWED: f"{ALLOWED} | (owner[:, None] != owner)"}],
        ),
        Mistake(
            "packed-boundary-off-by-one",
            "Your mask puts each boundary between documents one token too early or too late.",
            "A new document begins at each token whose position is 0. That token sees only itself.",
            code=[
                {OWNER: f"({OWNER} - (positions == 0).long()).clamp(min=1)"},
                {OWNER: "(positions == 0).roll(-1).cumsum(dim=0)"},
            ],
        ),
        Mistake(
            "packed-equal-documents-joined",
            "Two documents with the same tokens can read each other, as if they were one.",
            "`documents.index` finds the first equal document. Number them with `enumerate`.",
            code=[
                {
                    OWNER: "torch.tensor("
                    "[documents.index(d) for d in documents for _ in d], device=device)"
                }
            ],
        ),
        Mistake(
            "packed-missing-axes",
            "Your values are right, but an axis of size 1 is missing. The model takes a batch, "
            "even when that is one row, and the mask also has an axis for the heads.",
            "The ids and the positions are (1, time), and the mask is (1, 1, query, key). Indexing "
            "with `None` adds an axis.",
            code=[
                {"mask[None, None]": mask, **rows}
                for mask in ("mask", "mask[None]", "mask[None, None]")
                for rows in ({}, {"ids[None], positions[None]": "ids, positions"})
                if rows or mask != "mask[None, None]"
            ],
        ),
        common.INVERTED.with_code({"~allowed": "allowed"}),
        masks.ZERO_TIMES_INF.with_code(
            {".masked_fill(~allowed, -math.inf)": " + ~allowed * -math.inf"}
        ),
        common.CPU_TENSOR.with_code(
            {", device=device": ""},
            {"mask[None, None]": "mask[None, None] + torch.zeros(1, dtype=dtype)"},
        ),
        common.DTYPE_IGNORED,
        common.FINITE_FILL,
        common.BOOLEAN,
        Mistake(
            "packed-offset-not-summed",
            "From the third document on, your squares are in the wrong place. A document starts "
            "after all those before it, and not after the last one alone.",
            "Add each length to the offset, with `+=`.",
            code=[with_the_last_length_as_offset],
        ),
        Mistake(
            "packed-documents-told-by-length",
            "Documents of the same length can read each other.",
            "Give each document its own number, with `enumerate`.",
            code=[{OWNER: "torch.tensor([len(d) for d in documents for _ in d], device=device)"}],
        ),
        Mistake(
            "packed-order-by-position",
            "You compare positions to find the past, but not the documents, so a token can read "
            "other documents.",
            "A cell needs both: the same document, and a key that is not later.",
            code=[
                {ALLOWED: "positions[:, None] >= positions"},
                {ALLOWED: "(positions[:, None] >= positions).tril()"},
            ],
        ),
        Mistake(
            "packed-boundary-found-by-id",
            "You find the documents by an id, such as 0. No id has a special meaning here.",
            "Only the lengths of the documents say where each begins.",
            code=[
                {OWNER: "((positions == 0) | (ids == 0)).cumsum(dim=0)"},
                {OWNER: "(ids == 0).cumsum(dim=0)"},
            ],
        ),
        Mistake(
            "causal-blocks-diagonal",
            "Your mask blocks the diagonal, so a document's first token has nothing to look at.",
            "A token sees itself.",
            code=[{".tril()": ".tril(-1)"}],
        ),
        Mistake(
            "packed-sees-next-token",
            "Each token can see the next one, which it must predict.",
            "The last open cell of a row is on the diagonal.",
            code=[{".tril()": ".tril(1)"}],
        ),
        common.NOT_INT64,
        common.ROUNDED_POSITIONS,
    ],
)
