"""Small prompts, templates and files that several tests use."""

import json

from kattr.prompts.items import Item

CAPITALS = {"France": "Paris", "Germany": "Berlin", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid"}


def pairs(pattern):
    return [
        Item(pattern.format(own), CAPITALS[own], CAPITALS[other], own, twin=pattern.format(other))
        for own in CAPITALS
        for other in CAPITALS
        if other != own
    ]


FOUND_ON = pairs("The capital of {} is [MASK]")[:6]
JUDGED_ON = pairs("The city of {} is [MASK]")[4:10]


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


TEMPLATE = (
    "<s>{% for turn in messages %}{{ turn.role }}:\n{{ turn.content | trim }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
QUESTION = "What is the capital of France?"
