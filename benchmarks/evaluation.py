"""Times each condition of an evaluation beside a bare batched `generate`, and its memory at ten times the prompts."""

import argparse
import csv
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, logging

from benchmarks.worker import scratch_workspace, worker_memory
from kattr.engine import Lab

_CAPITALS = Path(__file__).parent.parent / "docs" / "examples" / "capitals.csv"
_OPENINGS = ("", "Quick: ", "Please tell me. ", "A question: ", "I forget. ", "Quiz time! ", "Help me. ", "Well, ")
_WORDINGS = ("What is the capital of {}?", "Name {}'s capital.", "Which city is the seat of government of {}?")
_NEURONS = [(layer, index) for layer in range(30) for index in (7, 700)]
_TOKENS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--count", type=int, default=96)
    options = parser.parse_args()
    logging.set_verbosity_error()
    facts = list(csv.DictReader(_CAPITALS.read_text().splitlines()))
    rows = [
        (opening + wording.format(fact["subject"]), fact["answer"])
        for opening in _OPENINGS
        for wording in _WORDINGS
        for fact in facts
    ]
    few = rows[: options.count]
    bare = _Bare(options.model, [prompt for prompt, _ in few])
    by_size = {size: bare.timed(size) for size in (32, 64, len(few))}
    best = min(by_size, key=lambda size: by_size[size][0])

    with scratch_workspace() as workspace:
        lab = Lab(workspace.store.folder, model=options.model, chat=True, device="cpu")
        for name, own in (("first", rows[:2]), ("few", few), ("many", rows[: 10 * len(few)])):
            lab.sets.add(name, own, kind="questions")
        lab.evaluate("first")  # This pays for packing the weights.
        report = lab.evaluate("few", neurons=_NEURONS, scale=2, tokens=_TOKENS)
        seconds = lab.runs.get(report.run or 0).seconds / 3
        before = (by_size[best][0] + bare.timed(best)[0]) / 2
        same = sum(row["before"] == by_size[best][1][str(row["prompt"]).removesuffix(" [MASK]")] for row in report.rows)
        print("bare generate, by batch size:", {size: round(own[0], 1) for size, own in by_size.items()})
        print(
            f"a condition, with its loss: {seconds:.1f} s, {seconds / before:.2f}x the best bare one ({before:.1f} s)"
        )
        print(f"{same} of {len(few)} unchanged replies are the same; the worker's peak: {worker_memory(workspace)}")
        many = lab.runs.get(lab.evaluate("many", tokens=_TOKENS).run or 0)
        print(f"{lab.sets.get('many').size} prompts: {many.seconds:.1f} s; the peak: {worker_memory(workspace)}")


class _Bare:
    """Plain transformers in float32, with the prompts sorted by length and padded on the left."""

    def __init__(self, name: str, prompts: list[str]) -> None:
        self._model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self._tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self._prompts = sorted(prompts, key=len)

    def timed(self, size: int) -> tuple[float, dict[str, str]]:
        started = time.perf_counter()
        replies: list[str] = []
        for first in range(0, len(self._prompts), size):
            turns = [[{"role": "user", "content": each}] for each in self._prompts[first : first + size]]
            given = self._tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
            )
            whole = self._model.generate(**given, max_new_tokens=_TOKENS, do_sample=False)
            replies += self._tokenizer.batch_decode(whole[:, given["input_ids"].shape[1] :], skip_special_tokens=True)
        return time.perf_counter() - started, dict(zip(self._prompts, replies, strict=True))


if __name__ == "__main__":
    main()
