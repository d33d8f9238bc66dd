"""The provenance record of a run's results."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow.parquet as pq

from banditfit.support.provenance import get_software_versions


def collect_provenance(paths: Sequence[str], config: Mapping[str, Any]) -> dict[str, Any]:
    """Return `config`, the software versions, and each distinct record in the files at `paths`.

    Cells that were up to date may come from an earlier commit, so their own records are included.
    """
    record_counts = Counter(pq.read_schema(path).metadata[b"PANDAS_ATTRS"] for path in paths)
    cells = [{"files": count, **json.loads(record)} for record, count in record_counts.items()]
    return {"config": config, "software": get_software_versions(), "cells": cells}
