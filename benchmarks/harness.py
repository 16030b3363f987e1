"""Checks `evaluate`'s accuracy by choice against lm-evaluation-harness inside `applied`. It needs lm-eval."""

import argparse
import csv
import json
import random
from pathlib import Path
from typing import Any

import lm_eval
import torch
from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.worker import scratch_workspace
from kattr.engine import Lab

_CAPITALS = Path(__file__).parent.parent / "docs" / "examples" / "capitals.csv"
_FOILS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    name = parser.parse_args().model
    with scratch_workspace() as workspace:
        file = workspace.store.folder / "capitals.jsonl"
        file.write_text("".join(json.dumps(each) + "\n" for each in _questions()))
        lab = Lab(workspace.store.folder, model=name, device="cpu", objective="margin", method="gradient")
        lab.sets.import_file(file)
        group = lab.groups.save("capitals", lab.neurons("capitals")[:60])
        report = lab.evaluate("capitals", neurons="capitals", scale=-1)

        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        wrapped = HFLM(model, tokenizer=AutoTokenizer.from_pretrained(name), batch_size=16)
        found = {"before": _verdicts(wrapped, file)}
        with group.applied(model, scale=-1):
            found["after"] = _verdicts(wrapped, file)
    for condition, (accuracy, verdicts) in found.items():
        same = sum(row[f"counts_{condition}"] == verdicts[f"{row['prompt']}"] for row in report.rows)
        ours = report.summary["accuracy"][condition]
        print(f"{condition}: kattr {ours:.3f}, the harness {accuracy:.3f}; {same} of {len(verdicts)} verdicts agree")


def _questions() -> list[dict[str, Any]]:
    facts = list(csv.DictReader(_CAPITALS.read_text().splitlines()))
    rng = random.Random(0)
    questions = []
    for fact in facts:
        choices = rng.sample([each["answer"] for each in facts if each is not fact], _FOILS)
        choices.insert(place := rng.randrange(_FOILS + 1), fact["answer"])
        questions.append({"question": f"The capital of {fact['subject']} is", "choices": choices, "answer": place})
    return questions


def _verdicts(model: Any, file: Path) -> tuple[float, dict[str, bool]]:
    task = {
        "task": "capitals",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(file)}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "question",
        "doc_to_choice": "choices",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "acc"}],
    }
    results = lm_eval.simple_evaluate(model, tasks=[task], log_samples=True, bootstrap_iters=0)
    verdicts = {f"{each['doc']['question']} [MASK]": bool(each["acc"]) for each in results["samples"]["capitals"]}
    return results["results"]["capitals"]["acc,none"], verdicts


if __name__ == "__main__":
    main()
