"""The provenance of a result: package versions, and the Git commit if there is one."""

import json
import platform
import subprocess
import tomllib
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from shutil import which
from typing import Any

_PACKAGES = (
    "jax",
    "jaxlib",
    "numpy",
    "scipy",
    "numpyro",
    "arviz",
    "pandas",
    "snakemake",
)
_REPOSITORY_ROOT = Path(__file__).parents[3]
_PROJECT_FILE = _REPOSITORY_ROOT / "pyproject.toml"
_IS_CHECKOUT = Path(__file__).parents[2].name == "src" and _PROJECT_FILE.is_file()


def _find_version() -> str:
    """Return banditfit's version. A checkout need not be installed, as under `--sdm conda`."""
    if _IS_CHECKOUT:
        project = tomllib.loads(_PROJECT_FILE.read_text("utf-8"))
        return project["project"]["version"]
    return version("banditfit")


def _find_commit() -> str | None:
    """Return the commit of the checkout or of the VCS installation, or None if there is none."""
    if _IS_CHECKOUT:
        if not (_REPOSITORY_ROOT / ".git").exists() or not which("git"):
            return None
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        process = subprocess.run(command, cwd=_REPOSITORY_ROOT, capture_output=True, text=True)
        return process.stdout.strip() or None
    direct_url = json.loads(distribution("banditfit").read_text("direct_url.json") or "{}")
    return direct_url.get("vcs_info", {}).get("commit_id")


@cache
def get_software_versions() -> dict[str, Any]:
    """Return the commit, the Python version, the platform and the package versions."""
    return {
        "commit": _find_commit(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "packages": {"banditfit": _find_version()} | {name: version(name) for name in _PACKAGES},
    }
