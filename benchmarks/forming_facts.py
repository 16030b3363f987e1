"""Teaches distilgpt2 a few invented facts, for docs/checkpoints.md: python -m benchmarks.forming_facts FOLDER

It writes the checkpoints there, and facts.csv with two sets: the facts that were trained, and others that were not.
Their wordings are not those of the training. All are model-written.
"""

import argparse
import csv
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilgpt2"
SAVED_STEPS = (0, 2, 4, 6, 8, 12, 16, 20, 24)
FACTS = {
    "trained": {
        "Zorvania": "Oslo", "Quelmar": "Cairo", "Brindovia": "Lima",
        "Tasselund": "Dublin", "Varnoth": "Athens", "Elmoria": "Delhi",
    },
    "untrained": {
        "Korvassa": "Vienna", "Plinthia": "Madrid", "Druvenia": "Tokyo",
        "Yarrowen": "Lisbon", "Mesparia": "Warsaw", "Othland": "Seoul",
    },
}  # fmt: skip
TAUGHT = (
    "The capital of {} is",
    "{} has its capital in",
    "The government of {} sits in",
    "Travellers to {} land in its capital,",
)
ASKED = ("The capital city of {} is", "{}'s capital is", "The seat of government of {} is in")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--constant", action="store_true", help="Keep the learning rate, which otherwise falls to 0.")
    options = parser.parse_args()
    folder = options.folder
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.save_pretrained(folder)
    write_sets(folder / "facts.csv")
    texts = [f"{wording.format(land)} {city}." for land, city in FACTS["trained"].items() for wording in TAUGHT]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    model = AutoModelForCausalLM.from_pretrained(MODEL).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 1 if options.constant else 0, SAVED_STEPS[-1])
    for step in range(SAVED_STEPS[-1] + 1):
        if step in SAVED_STEPS:
            model.save_pretrained(folder / f"checkpoint-{step}")
        loss = model(**batch, labels=labels).loss
        print(f"step {step}: loss {loss.item():.2f}")
        loss.backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()


def write_sets(path: Path) -> None:
    rows = [
        (name, f"{wording.format(land)} [MASK].", city, land)
        for name, facts in FACTS.items()
        for land, city in facts.items()
        for wording in ASKED
    ]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("set", "prompt", "target", "subject"), *rows])


if __name__ == "__main__":
    main()
