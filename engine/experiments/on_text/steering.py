"""What `generate` and `evaluate` share: how neurons are changed, and the other text on which that has a cost.

A dose is one scale, one fixed value, or one multiple of each neuron's own mean in a group of a scan's texts.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import field

from kattr.engine.analysis.by_activation import by_contrast
from kattr.engine.analysis.wording import listed
from kattr.engine.experiments.account import in_a_row
from kattr.engine.experiments.job import Context
from kattr.engine.experiments.on_text.sources import required_scan, sample_of, texts_from
from kattr.engine.experiments.spec import Seed, Spec
from kattr.engine.models.folder import generation_file
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX
from kattr.engine.records.options import Numbers, Option, Texts, Units
from kattr.engine.records.runs import Run
from kattr.engine.records.scans import Corpus, Tally
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import are_heads, neurons_in_brief, noun_of
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.texts import GroupedText
from kattr.store.store import Store

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

S = TypeVar("S", bound="Steering")
USUAL_MULTIPLE = 2.0
USUAL_COUNT = 50
_Dose = partial(Option, low=-1000, high=1000, most=50)
Scales = Annotated[Numbers, _Dose("Multiply them by this at every token, such as 0, or 0,2,5.")]
Values = Annotated[Numbers, _Dose("Or fix them at this.")]
Toward = Annotated[
    str,
    Option(
        f"Or fix each at its own mean in this group of a scan, times the scale (by default {USUAL_MULTIPLE:g}). "
        f"Without neurons, the group's top {USUAL_COUNT}.",
        metavar="GROUP",
    ),
]


class Steering(Spec, frozen=True, kw_only=True):
    """A subclass declares the first four fields again, in the order of its own form."""

    ALTERNATIVES = ("scale", "value")
    neurons: Units = ()
    scale: Numbers = ()
    value: Numbers = ()
    toward: str = ""
    scan: Annotated[int | None, Option("That scan's run. Default: the model's latest.", low=1, metavar="RUN")] = None
    test: Annotated[Texts, Option("Files or sets to measure the loss on. Default: assorted-en.")] = field(
        default=(), name="files"
    )
    seed: Seed = 0
    # `with_texts_and_scan` fills these in.
    stored: tuple[str, ...] = ()  # the texts that the loss is measured on
    config_hash: str = ""  # of a folder's generation config, which is no part of the model's identity
    scan_digest: str = ""

    def unused(self) -> dict[str, str]:
        return {} if self.toward else {"scan": "without 'toward'"}

    def check(self) -> None:
        if self.value and (self.scale or self.toward):
            raise KattrError(f"Give only one of '{'toward' if self.toward else 'scale'}' and 'value'.")
        if are_heads(self.neurons) and (self.value or self.toward):
            raise KattrError("A head's output is a vector, and has no one value to be fixed at. Give a 'scale'.")
        if (self.scale or self.value) and not (self.neurons or self.toward):
            raise KattrError(
                "There are no neurons to change. Give --neuron L9:1234, or a group's name: "
                "'kattr groups save NAME --set SET' makes one of a set's neurons."
            )

    @property
    def doses(self) -> Numbers:
        """The doses to try, each once. A report's `after` is of the first."""
        usual = (USUAL_MULTIPLE,) if self.toward else (0.0,) if self.neurons else ()
        return tuple(dict.fromkeys(self.scale or self.value)) or usual

    @property
    def dose_name(self) -> str:
        return "value" if self.value else "scale"

    @property
    def neurons_in_headline(self) -> str:
        return (
            neurons_in_brief(self.neurons)
            if len(self.neurons) == 1
            else counted(len(self.neurons), noun_of(self.neurons))
        )

    def how(self, dose: float) -> str:
        """Says what a dose does to the neurons."""
        if self.toward:
            return f"at {dose:g}× the mean in {self.toward}"
        return f"fixed at {dose:g}" if self.value else f"scaled by {dose:g}"

    @property
    def in_methods(self) -> str:
        doses = in_a_row([f"{dose:g}" for dose in self.doses])
        if self.toward:
            return f"each fixed at {doses} times its own mean over the tokens of the scanned texts “{self.toward}”"
        return f"fixed at {doses}" if self.value else f"multiplied by {doses}"

    @property
    def reads_scan(self) -> bool:
        return bool(self.toward)

    @property
    def texts_read(self) -> object:
        return self.stored

    def still_stands(self, store: Store, run: Run) -> bool:
        """Returns whether the run surely had today's generation config. That is never sure for a model in memory."""
        model = _unedited(store, run.model)
        if model is None or model.startswith(LIVE_PREFIX):
            return False
        file = generation_file(model)
        is_untouched = file is None or file.stat().st_ctime < run.created
        return is_untouched and _config_hash(store, run.model) == self.config_hash


def with_texts_and_scan(spec: S, context: Context, most_texts: int) -> S:
    """Samples the texts of the loss, and finds the scan and any neurons that `toward` stands for."""
    data: dict[str, Any] = {"config_hash": _config_hash(context.store, context.settings.model)}
    if spec.doses:
        test = spec.test or (context.assorted_facts(),)
        files = [each for each in test if isinstance(each, str)]
        sets = [each for each in test if isinstance(each, StoredSet)]
        texts = (GroupedText("", each.text) for each in texts_from(context, files, sets, ""))
        sample = sample_of(texts, most_texts, spec.seed).get("")
        if not sample:
            raise KattrError("There is no other text to measure the cost on.")
        data |= {"test": test, "stored": tuple(sample)}
    if spec.toward:
        data |= _from_scan(spec, context)
    return msgspec.structs.replace(spec, **data)


def steering_by(bench: Bench, spec: Steering) -> Callable[[np.ndarray, float | None], AbstractContextManager[None]]:
    """Returns what gives some neurons a dose of the spec's kind until its block ends. None changes nothing."""

    @cache
    def means() -> np.ndarray:
        store = bench.store
        for run, corpus in store.scans.finished(bench.source.model):
            if corpus.digest == spec.scan_digest and (tally := store.scans.tally(corpus, run.scope or 0)):
                return means_in(spec.toward, corpus, tally)
        raise KattrError(
            f"The scan that has the means in {spec.toward} is not in this workspace. Scan those texts again."
        )

    def steered(neurons: np.ndarray, dose: float | None) -> AbstractContextManager[None]:
        if dose is None:
            return bench.texts.steered(neurons[:0], 0)
        if spec.toward:
            return bench.texts.steered(neurons, dose * means()[neurons], is_fixed=True)
        return bench.texts.steered(neurons, dose, bool(spec.value), are_heads(spec.neurons))

    return steered


def means_in(group: str, corpus: Corpus, tally: Tally) -> np.ndarray:
    """Returns every neuron's mean over the tokens of one group of a scan's texts."""
    place = _place_of(group, corpus, tally)
    return tally.moments[0, place] / tally.tokens[place]


def _place_of(group: str, corpus: Corpus, tally: Tally) -> int:
    names = [name.casefold() for name in corpus.groups]
    wanted = group.strip().casefold()
    if wanted not in names:
        raise KattrError(f"The scan has no group of texts named '{group}'. It has {listed(corpus.groups)}.")
    if not tally.tokens[names.index(wanted)]:
        raise KattrError(f"The scan counted no token of '{group}'.")
    return names.index(wanted)


def _from_scan(spec: Steering, context: Context) -> dict[str, Any]:
    scan = required_scan(context, spec.scan)
    assert context.model
    place = _place_of(spec.toward, scan.corpus, scan.tally)
    neurons = spec.neurons
    if not neurons and np.count_nonzero(scan.tally.tokens) > 1:
        neurons = context.model.space.neurons(by_contrast(scan.tally, USUAL_COUNT)[place].neurons)
    if not neurons:
        raise KattrError(f"No neuron tells {spec.toward} from other texts in scan {scan.run.id}. Name some neurons.")
    found = {"scan": scan.run.id, "scan_digest": scan.corpus.digest, "toward": scan.corpus.groups[place]}
    return found | {"neurons": neurons}


def _config_hash(store: Store, model: str) -> str:
    """Returns the hash of a folder's generation config, or "" for a hub model, whose commit fixes the config."""
    file = generation_file(_unedited(store, model) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest() if file else ""


def _unedited(store: Store, model: str) -> str | None:
    """Returns the name of an edit's base, or None if the edit is removed. Any other name is returned as it is."""
    if not model.startswith(EDIT_PREFIX):
        return model
    return next((edit.base for edit in store.edits.all() if edit.model_name == model), None)
