from autograder.checks import Case, Exercise, Mistake, given, rules, stopped_with, tokens
from reference import tensor_basics

any_decks = Case("five decks", decks=tokens(1000, batch=5, cards=12), players=3)
ROUNDS, TURN = "cards // players, players", ".transpose(1, 2)"

exercise = Exercise(
    "00_tour",
    tensor_basics.deal_cards,
    checks={
        "hands": [
            Case("six cards", decks=given([[0, 1, 2, 3, 4, 5]], "batch", "cards"), players=2),
            Case("one player", decks=tokens(1000, batch=2, cards=3), players=1),
            Case("one card each", decks=tokens(1000, batch=2, cards=4), players=4),
            Case("as many rounds as players", decks=tokens(1000, batch=2, cards=9), players=3),
            any_decks,
            rules.sentences_stay_apart(any_decks),
            *rules.conventions(any_decks, dtypes=False, gradients=False),
        ]
    },
    hints=(
        "Write 0 to 5 in rows of two, as `reshape` would. Where are the first player's cards?",
        "Neighbours in the deck belong to one round, not to one player. So `reshape` can give a "
        "row for each round, and then the players are the columns.",
        "Reshape to (batch, rounds, players), and then swap the last two axes with `transpose`.",
    ),
    mistakes=[
        Mistake(
            "reshape-for-transpose",
            "The shape is right, but each player holds a run of neighbouring cards. `reshape` "
            "only cuts the deck into rows: it never changes the order in which it is read.",
            "First reshape so that each row is one round. Then swap two axes.",
            code=[{ROUNDS: "players, cards // players", TURN: ""}],
        ),
        Mistake(
            "transpose-left-out",
            "You have a row for each round. The result needs a row for each player.",
            "One step is left: swap the last two axes. `transpose` returns a new tensor.",
            code=[{TURN: ""}],
        ),
        Mistake(
            "reshape-sizes-swapped",
            "You cut the deck into one run for each player, and then transpose. A run of "
            "neighbouring cards is one round, so it is `players` cards long.",
            "In the reshape, `players` is the last size.",
            code=[{ROUNDS: "players, cards // players"}],
        ),
        Mistake(
            "transpose-moves-batch",
            "You move the batch axis, which should stay first. `.T` does that too: it reverses "
            "all of the axes.",
            "Name the two axes to swap, and leave axis 0 alone.",
            code=[{TURN: ".permute(2, 1, 0)"}, {TURN: ".transpose(0, 1)"}],
        ),
        Mistake(
            "size-by-true-division",
            "One of your sizes is a float. In Python, `/` gives a float even when nothing is left "
            "over, and a shape needs whole numbers.",
            "Divide with `//`.",
            code=[{"//": "/"}],
            sign=stopped_with(r"(reshape|view)\(\).*float"),
            sign_is_proof=True,
        ),
    ],
)
