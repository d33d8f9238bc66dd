"""Run the benchmarks named, or all, and rewrite their tables in docs/study/performance.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

from tabulate import tabulate
from tqdm import tqdm

PAGE_PATH = Path(__file__).parents[1] / "docs" / "study" / "performance.md"

for name in sys.argv[1:] or [
    # Subprocess benchmarks run first, because a child inherits its parent's peak RSS.
    "interfaces",
    "models",
    "real_studies",
    "many_subjects",
    "analysis",
    "pattern_search",
    "point_fits",
    "reading",
    "lint_specificity",
    "rich_models",
    "initial_values",
    "sampling",
    "rich_sampling",
    "response_times",
]:
    rows = list(tqdm(import_module(f"benchmarks.{name}").run_benchmark(), name, unit="row"))
    print(table := tabulate(rows, "keys", "github", disable_numparse=True), flush=True)
    table_pattern = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    PAGE_PATH.write_text(
        re.sub(table_pattern, table + "\n", PAGE_PATH.read_text("utf-8"), count=1, flags=re.S),
        "utf-8",
    )
