"""What a case is, and the inputs that several share."""

from typing import NamedTuple

META = "__dj__meta__"
TEXT = {"id": 1, "text": "Ann met Bo at the mill."}
PAIR = {**TEXT, "query": "Who met?", "response": "Two people."}
IMAGES = [f"tests/conformance/inputs/images/{name}" for name in ("pixel.png", "grey.jpg")]

# The roles whose messages are recorded. They must hold none of Data-Juicer's default words.
ALL = ("system", "user", "assistant")
USER = ("user",)


class Case(NamedTuple):
    op: str
    arguments: dict
    row: dict
    replies: list
    sent: tuple = ()
