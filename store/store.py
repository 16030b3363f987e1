"""A workspace's tables, opened together."""

from pathlib import Path

from kattr.store.database import Database
from kattr.store.digest_files import DigestFiles
from kattr.store.earlier_scores import EarlierScores
from kattr.store.edits import Edits
from kattr.store.findings import Findings
from kattr.store.garbage import Garbage
from kattr.store.models import Models
from kattr.store.neuron_groups import NeuronGroups
from kattr.store.preferences import Preferences
from kattr.store.presence import Presence
from kattr.store.queue import Queue
from kattr.store.results import Results
from kattr.store.runs import Runs
from kattr.store.scan_files import ScanFiles
from kattr.store.sets import Sets
from kattr.store.token_score_files import TokenScoreFiles
from kattr.store.words import NeuronWords
from kattr.store.workers import Workers


class Store:
    def __init__(self, folder: Path, busy_seconds: float = 120, presence: Presence | None = None) -> None:
        self.folder = folder
        self.db = db = Database(folder, busy_seconds, presence, _carry_over_results)
        self.preferences = Preferences(db)
        self.sets = Sets(db)
        self.models = Models(db)
        self.results = Results(db)
        self.digests = DigestFiles(db)
        self.runs = Runs(db)
        self.queue = Queue(db)
        self.findings = Findings(db)
        self.edits = Edits(db)
        self.words = NeuronWords(db)
        self.scans = ScanFiles(db)
        self.token_score_files = TokenScoreFiles(db)
        self.groups = NeuronGroups(db)
        self.garbage = Garbage(db)
        self.workers = Workers(db)
        self.earlier_scores = EarlierScores(db)


def _carry_over_results(db: Database) -> None:
    earlier = EarlierScores(db)
    for scope in earlier.scopes():
        earlier.carry_over_plain(scope)
