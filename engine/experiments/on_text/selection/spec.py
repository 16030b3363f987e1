"""The options of a selection by activation, what the scan says, and what the model adds."""

from typing import Annotated

from msgspec import Struct, field

from kattr.engine.analysis.parameters import Agreement, Parameters, Threshold
from kattr.engine.experiments.on_text.sources import MOST_TEXTS, GroupBy
from kattr.engine.experiments.spec import Seed, Spec
from kattr.engine.records.options import Option, Preset, Texts
from kattr.engine.records.space import Neuron

_LAPE = Preset("lape", "lape", "Select language neurons, as Tang et al. do.")


class GroupNeurons(Struct, frozen=True):
    group: str
    neurons: tuple[Neuron, ...]
    values: tuple[float, ...]  # of the criterion
    on: tuple[float, ...]  # how often each neuron is on in the group
    on_elsewhere: tuple[float, ...]
    attributed: int = 0  # how many neurons attribution finds for the group's prompts
    shared: int = 0
    chance: float = 0


class StoredSelection(Struct, frozen=True):
    layers: int = 0
    groups: tuple[GroupNeurons, ...] = ()
    texts: dict[str, list[str]] = {}  # of the test, by group
    notes: tuple[str, ...] = ()


class ActivationSelection(Spec, frozen=True, kw_only=True):
    """Select neurons: those that tell a scan's texts apart.

    By contrast, they are those whose mean in a group of texts lies furthest above their mean in the rest. By lape,
    they are language neurons: the 1% that are on in the fewest groups, among those that are often on in some.
    """

    criterion: Annotated[str, Option("How to select.", choices=("contrast", "lape"), presets=(_LAPE,))] = "contrast"
    test: Annotated[Texts, Option("Other files or sets, to measure what zeroing costs.")] = field(
        default=(), name="files"
    )
    by: GroupBy = ""
    scan: Annotated[int | None, Option("Its run. Default: the model's latest.", low=1, metavar="RUN")] = None
    top: Annotated[int, Option("By contrast, how many for each group.", 1, 1000)] = 20
    limit: Annotated[int, Option("At most this many of the test's texts for each group.", 1, MOST_TEXTS)] = 100
    seed: Seed = 0
    t: Threshold = Parameters.t  # t and p select the attributed neurons that these are compared with
    p: Agreement = Parameters.p

    def unused(self) -> dict[str, str]:
        unused = {} if self.test else dict.fromkeys(("by", "limit"), "without a 'test'")
        if self.criterion == "lape":
            unused["top"] = "with lape, which keeps 1% of all neurons"
        return unused

    @property
    def reads_scan(self) -> bool:
        return True


class PreparedSelection(ActivationSelection, frozen=True, kw_only=True):
    DESCRIBES_MODEL = True
    stored: StoredSelection = StoredSelection()

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("test",) if self.stored.texts else ()

    @property
    def texts_read(self) -> object:
        return self.stored.texts


class Zeroed(Struct):
    """The summed loss of each of the test's texts, with nothing, a group's neurons or as many random ones zeroed."""

    zeroed: str | None
    random: bool
    sums: list[float]
    tokens: list[int]
