"""The first rows of a table as bars, for a figure."""

import math

from kattr.engine.analysis.data import Chart, Series, Table
from kattr.engine.records.space import neuron_name

_ROWS = 12
_WORDS = 2


def as_chart(table: Table) -> Chart | None:
    if table.charted not in table.columns:
        return None
    rows = [dict(zip(table.columns, table.row(place), strict=True)) for place in range(min(len(table), _ROWS))]
    names = []
    for place, row in enumerate(rows):
        if neuron := table.neuron(place):
            names.append(" ".join([neuron_name(neuron), *str(row.get("promotes") or "").split()[:_WORDS]]))
        else:
            names.append(str(table.row(place)[0]))
    label = table.formats[table.charted].header
    values = [math.nan if row[table.charted] is None else row[table.charted] for row in rows]
    title = f"{table.title} (first {_ROWS} of {len(table):,})" if len(table) > _ROWS else table.title
    return Chart(table.key, title, "", label, tuple(names), (Series.of(label, values),), table.reading, "bar")
