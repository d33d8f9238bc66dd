"""The text that a run prints when it ends."""

import pandas as pd

from banditfit.study.frames import FilePath


def format_tables(**paths: FilePath) -> str:
    """Return each CSV file as text under its keyword, without its Monte Carlo errors."""
    sections = []
    for name, path in paths.items():
        table = pd.read_csv(path).filter(regex="(?<!_mcse)$")
        text = table.to_string(index=False, na_rep="", float_format="{:.4g}".format)
        sections.append(f"{name.replace('_', ' ').capitalize()}\n{text}\n\n")
    return "".join(sections)
