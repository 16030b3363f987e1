"""What a selection by activation is asked for with, what the scan says, and what the model adds."""

from msgspec import Struct

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.experiments.spec import Spec
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError

CRITERIA = ("contrast", "lape")
MOST_TEXTS = 1000


class GroupNeurons(Struct, frozen=True):
    group: str
    neurons: tuple[Neuron, ...]
    values: tuple[float, ...]  # of the criterion
    on: tuple[float, ...]  # how often, in the group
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
    UNSAID = ("version", "stored")
    DESCRIBES_MODEL = True
    criterion: str = "contrast"
    scan: int | None = None  # its run; by default the model's latest
    top: int = 20  # for each group, by contrast
    files: tuple[str, ...] = ()  # of the test, beside its sets
    by: str = ""
    limit: int = 100  # of the test's texts, for each group
    seed: int = 0
    t: float = Parameters.t
    p: float = Parameters.p
    stored: StoredSelection = StoredSelection()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion not in CRITERIA:
            raise KattrError(f"The criterion is '{self.criterion}'; use {' or '.join(CRITERIA)}.")
        if not (1 <= self.limit <= MOST_TEXTS and 1 <= self.top <= MOST_TEXTS and 0 <= self.seed < 2**32):
            raise KattrError(f"The limit and the top are from 1 to {MOST_TEXTS:,}, and the seed is 0 or more.")


class Zeroed(Struct):
    """The summed loss of each of the test's texts, with nothing, a group's neurons or as many random ones zeroed."""

    zeroed: str | None
    random: bool
    sums: list[float]
    tokens: list[int]
