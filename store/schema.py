"""Numbered migrations. A released one is never edited; add another, and raise `database.FORMAT_VERSION`."""

import json

from sqlite_utils import Database, Migrations

from kattr.engine.records.models import Model
from kattr.store.earlier_scores import may_be_corrected

migrations = Migrations("kattr")

_FORMAT_1 = """
CREATE TABLE preferences (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A list never changes. Sets and runs point at one, which is how a run freezes its prompts.
CREATE TABLE lists (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL);
CREATE TABLE items (
    list INTEGER NOT NULL REFERENCES lists ON DELETE CASCADE,
    position INTEGER NOT NULL,
    prompt TEXT NOT NULL, target TEXT NOT NULL, foil TEXT NOT NULL,
    subject TEXT NOT NULL, relation TEXT NOT NULL, language TEXT NOT NULL,
    attractors INTEGER, fact TEXT NOT NULL, construction TEXT NOT NULL,
    PRIMARY KEY (list, position)
) WITHOUT ROWID;
CREATE TABLE sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, description TEXT NOT NULL, tags TEXT NOT NULL,
    list INTEGER NOT NULL REFERENCES lists
);

-- Rows of `sets` before and after each change, for undo and redo.
CREATE TABLE set_changes (
    id INTEGER PRIMARY KEY, description TEXT NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE models (
    identity TEXT PRIMARY KEY,
    name TEXT NOT NULL, revision TEXT NOT NULL, architecture TEXT NOT NULL, causal INTEGER NOT NULL,
    layers INTEGER NOT NULL, width INTEGER NOT NULL
);
CREATE TABLE model_names (
    name TEXT PRIMARY KEY, identity TEXT NOT NULL REFERENCES models, fingerprint TEXT NOT NULL
);

-- A scope is one model with one choice of settings.
CREATE TABLE scopes (
    id INTEGER PRIMARY KEY, model TEXT NOT NULL REFERENCES models, settings TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    UNIQUE (model, settings)
);
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    log_probability REAL NOT NULL, logit REAL NOT NULL, rank INTEGER NOT NULL,
    tokens TEXT NOT NULL, predictions TEXT NOT NULL,
    residuals BLOB NOT NULL, statistics BLOB NOT NULL, top_neurons BLOB NOT NULL, top_scores BLOB NOT NULL
);
CREATE TABLE dense_scores (
    result INTEGER PRIMARY KEY REFERENCES results ON DELETE CASCADE, scores BLOB NOT NULL
);
-- Finds a result by its text, so that readers need no tokenizer.
CREATE TABLE lookups (
    scope INTEGER NOT NULL REFERENCES scopes, prompt TEXT NOT NULL, answer TEXT NOT NULL,
    result INTEGER NOT NULL REFERENCES results ON DELETE CASCADE,
    PRIMARY KEY (scope, prompt, answer)
) WITHOUT ROWID;
CREATE INDEX lookups_by_result ON lookups (result);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, state TEXT NOT NULL, priority INTEGER NOT NULL,
    model TEXT NOT NULL, settings TEXT NOT NULL, device TEXT NOT NULL, scope INTEGER REFERENCES scopes,
    total INTEGER NOT NULL,
    computed INTEGER NOT NULL DEFAULT 0, cached INTEGER NOT NULL DEFAULT 0, failed INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0, created REAL NOT NULL, finished REAL,
    environment TEXT NOT NULL DEFAULT '{}', error TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL DEFAULT '', notes TEXT NOT NULL DEFAULT '',
    view TEXT NOT NULL DEFAULT '{}', output TEXT NOT NULL DEFAULT ''
);
CREATE INDEX runs_by_state ON runs (state);
CREATE TABLE run_sets (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL, kind TEXT NOT NULL, description TEXT NOT NULL, tags TEXT NOT NULL,
    list INTEGER NOT NULL REFERENCES lists
);
CREATE INDEX run_sets_by_run ON run_sets (run);

CREATE TABLE workers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    pid INTEGER NOT NULL DEFAULT 0, device TEXT NOT NULL, serves TEXT NOT NULL, version TEXT NOT NULL,
    activity TEXT NOT NULL DEFAULT 'starting', progress REAL, memory TEXT NOT NULL DEFAULT '',
    stopping INTEGER NOT NULL DEFAULT 0
);
-- Work still to do, and work that failed. A finished task is deleted as its result is stored.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    run_set INTEGER NOT NULL, position INTEGER NOT NULL,
    worker INTEGER, deaths INTEGER NOT NULL DEFAULT 0, error TEXT
);
CREATE INDEX tasks_in_line ON tasks (run, error, worker, deaths);
CREATE INDEX tasks_claimed ON tasks (worker) WHERE worker IS NOT NULL
"""


_FORMAT_2 = """
-- `skipped` counts prompts that a causal model cannot score. `job` holds an experiment's choices, as JSON.
ALTER TABLE runs ADD COLUMN skipped INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN job TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN dense INTEGER NOT NULL DEFAULT 1;

CREATE TABLE findings (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, step INTEGER NOT NULL, record TEXT NOT NULL,
    PRIMARY KEY (run, step)
);
CREATE TABLE edits (
    name TEXT PRIMARY KEY, base TEXT NOT NULL, base_identity TEXT NOT NULL REFERENCES models,
    description TEXT NOT NULL, run INTEGER REFERENCES runs ON DELETE SET NULL,
    neurons BLOB NOT NULL, vectors BLOB NOT NULL
)
"""

_FORMAT_3 = """
-- `input` is the model's tokens, as JSON. `outdated` is for scopes of earlier tokens, and NULL until it is known.
ALTER TABLE lookups ADD COLUMN input TEXT;
ALTER TABLE lookups ADD COLUMN warnings TEXT NOT NULL DEFAULT '';
ALTER TABLE lookups ADD COLUMN outdated INTEGER;
UPDATE scopes SET settings = 'earlier tokens ' || settings;

-- A folder with an adapter was scored without it. Its name must reach a worker again, which refuses it.
DELETE FROM model_names WHERE instr(fingerprint, '"adapter_config.json"');

-- What the model makes of the foil, as JSON, if the objective contrasts the answer with it.
ALTER TABLE results ADD COLUMN contrasted_with TEXT;

-- What a set is for in an experiment; empty for those that it is about. Errands no longer have sets.
ALTER TABLE run_sets ADD COLUMN role TEXT NOT NULL DEFAULT '';
DELETE FROM runs WHERE id < 0;

-- A list that only undo needs gives up its items. It is its `base` with the list `removed` spliced back in.
CREATE TABLE thinned_lists (
    list INTEGER PRIMARY KEY REFERENCES lists ON DELETE CASCADE,
    base INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, removed INTEGER NOT NULL
);

-- A worker takes only the runs that were asked for from surroundings like its own.
ALTER TABLE runs ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN card TEXT NOT NULL DEFAULT '';
ALTER TABLE workers ADD COLUMN presence TEXT NOT NULL DEFAULT ''
"""

_FORMAT_4 = """
-- What a neuron promotes when it is read on some prompts. Those, and the words, are JSON.
CREATE TABLE words (
    model TEXT NOT NULL, contexts TEXT NOT NULL, layer INTEGER NOT NULL, place INTEGER NOT NULL, words TEXT NOT NULL,
    PRIMARY KEY (model, contexts, layer, place)
) WITHOUT ROWID
"""

_FORMAT_5 = """
ALTER TABLE items ADD COLUMN twin TEXT NOT NULL DEFAULT '';

-- For a result of single tokens: its cells' totals and strongest neurons, as `TokenScores` packs them.
CREATE TABLE token_scores (result INTEGER PRIMARY KEY REFERENCES results ON DELETE CASCADE, record BLOB NOT NULL)
"""

_FORMAT_6 = """
CREATE TABLE neuron_groups (
    name TEXT PRIMARY KEY, model TEXT NOT NULL REFERENCES models, model_name TEXT NOT NULL, notes TEXT NOT NULL,
    neurons BLOB NOT NULL
)
"""

_FORMAT_8 = """
-- Each is a JSON list, or empty.
ALTER TABLE items ADD COLUMN aliases TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN foils TEXT NOT NULL DEFAULT '';

-- What the model makes of an item's several forms, as JSON.
ALTER TABLE results ADD COLUMN choice TEXT
"""

_FORMAT_9 = """
-- `neighbours` is a JSON list, or empty.
ALTER TABLE items ADD COLUMN new_target TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN neighbours TEXT NOT NULL DEFAULT '';

-- What is added to value vectors, as `Overlay` packs it.
ALTER TABLE edits ADD COLUMN shifts BLOB NOT NULL DEFAULT x''
"""


@migrations(name="001_first_format")
def _first_format(db: Database) -> None:
    _execute(db, _FORMAT_1)


@migrations(name="002_experiments")
def _experiments(db: Database) -> None:
    _execute(db, _FORMAT_2)


@migrations(name="003_tokens_and_hosts")
def _tokens_and_hosts(db: Database) -> None:
    _execute(db, _FORMAT_3)
    for run, job in db.execute("SELECT id, job FROM runs WHERE job != ''").fetchall():
        last_first = db.execute("SELECT id FROM run_sets WHERE run = ? ORDER BY id DESC", [run]).fetchall()
        for role, (run_set,) in zip(reversed(json.loads(job)["roles"]), last_first, strict=False):
            db.execute("UPDATE run_sets SET role = ? WHERE id = ?", [role, run_set])


@migrations(name="004_words")
def _words(db: Database) -> None:
    _execute(db, _FORMAT_4)


@migrations(name="005_twins_and_tokens")
def _twins_and_tokens(db: Database) -> None:
    _execute(db, _FORMAT_5)


@migrations(name="006_neuron_groups")
def _neuron_groups(db: Database) -> None:
    _execute(db, _FORMAT_6)


@migrations(name="007_joins_and_signs")
def _joins_and_signs(db: Database) -> None:
    db.execute("ALTER TABLE results ADD COLUMN warning TEXT NOT NULL DEFAULT ''")
    models = {row[0]: Model(*row) for row in db.execute("SELECT * FROM models").fetchall()}
    for scope, identity, stored in db.execute("SELECT id, model, settings FROM scopes").fetchall():
        settings = stored.removeprefix("earlier tokens ")
        if may_be_corrected(models[identity], settings):
            db.execute("UPDATE lookups SET outdated = NULL WHERE scope = ? AND outdated = 0", [scope])
            if settings == stored:
                db.execute("UPDATE scopes SET settings = 'edition 2 ' || settings WHERE id = ?", [scope])
    # Words were read without regard to a gated neuron's sign, so they may be wrong.
    for model in models.values():
        if model.may_be_gated:
            db.execute("DELETE FROM words WHERE model = ?", [model.identity])


@migrations(name="008_several_forms")
def _several_forms(db: Database) -> None:
    _execute(db, _FORMAT_8)


@migrations(name="009_updates")
def _updates(db: Database) -> None:
    _execute(db, _FORMAT_9)


def _execute(db: Database, script: str) -> None:
    # executescript would commit, and so leave half a schema behind if the process died.
    for statement in script.split(";\n"):
        db.execute(statement)
