"""Rows from a Parquet file, through the optional pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kattr.prompts.formats.source import MAX_FILE_BYTES, RowNumber, error_at, too_large
from kattr.prompts.items import MAX_ITEMS
from kattr.prompts.values import by_name, none_if_nan

_BATCH = 64


def column_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return file.schema_arrow.names


def rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with _opened(path) as file:
        stated = file.metadata
        if stated.num_rows > MAX_ITEMS:
            raise error_at(path, None, f"it has {stated.num_rows:,} rows; the limit is {MAX_ITEMS:,}")
        if sum(stated.row_group(group).total_byte_size for group in range(stated.num_row_groups)) > MAX_FILE_BYTES:
            raise too_large(path, MAX_FILE_BYTES)
        number = 0
        size = 0
        for batch in file.iter_batches(_BATCH):
            size += batch.nbytes  # a repeated value is stored once, so this can far exceed the stated size
            if size > MAX_FILE_BYTES:
                raise too_large(path, MAX_FILE_BYTES)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                number += 1
                yield RowNumber(number), by_name(zip(batch.schema.names, map(none_if_nan, row), strict=True))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise error_at(path, None, "Parquet needs pyarrow: pip install 'kattr[parquet]'") from None
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise error_at(path, None, f"it cannot be read as Parquet ({error})") from None
