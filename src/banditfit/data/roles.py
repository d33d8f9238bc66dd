"""The roles that a column can have, and the usual names of each."""

import re
from collections.abc import Iterable, Mapping

from banditfit.data.names import normalise_name

type RoleNames = Mapping[str, str | None]
"""For each role: the name that the user gave, "none", or None to search the usual names."""

# Normalised names. Contexts and blocks change the model, so only their own names are trusted.
USUAL_NAMES = {
    role: tuple(names.split())
    for role, names in {
        "subject": "subject subjid subjectid subj sub participant participantid id user userid",
        "choice": "choice action arm response",
        "reward": "reward outcome feedback payoff points",
        "context": "context",
        "block": "block blocknumber blocknum blockno",
        "trial": "trial trialnumber trialnum trialno trialindex",
        "session": "session sessionnumber sessionnum sessionno ses",
        "group": "",
        "offered": "offered",
        "forced": "forced",
        "forgone": "forgone foregone",
        "loss": "loss losses penalty",
        "paying_option": "payingoption",
        "magnitudes": "",
        "rt": "rt responsetime reactiontime keyresprt",
    }.items()
}
# Searched only if no column has a usual name.
FALLBACK_NAMES = {
    role: tuple(names.split())
    for role, names in {
        "subject": "subjidx ppt pid participantno participantnr participantnumber subjectno "
        "subjectnr subjectnumber subno subnum subid",
        "choice": "choice1",
        "trial": "trialnr trialid round",
        "rt": "rtms rts rtsec latency",
    }.items()
}
GAIN_NAMES = ("gain", "gains", "win", "wins", "won")  # the reward, in a table with a loss column
ROLES = tuple(USUAL_NAMES)
FILE_COLUMN = "file"
FILE_ID_COLUMN = "file ID"  # the subject IDs that `--subject file` takes from file names


def is_disabled(name: str | None) -> bool:
    """Return whether an option's value `name` turns its role off."""
    return (name or "").lower() == "none"


def list_role_names(role: str) -> tuple[str, ...]:
    """Return the usual names of `role`, followed by its fallback names."""
    return (*USUAL_NAMES[role], *FALLBACK_NAMES.get(role, ()))


def select_role[Value](entries: Mapping[str, Value], role: str) -> list[Value]:
    """Return the entry for `role`, or its entries `role_1`, `role_2` and so on."""
    return [value for key, value in entries.items() if re.fullmatch(rf"{role}(_\d+)?", key)]


class RoleMatcher:
    """Finds the roles that a row of cells would fill if it were the header."""

    def __init__(self, role_names: RoleNames) -> None:
        self.explicit_names = {
            role: name for role, name in role_names.items() if name and not is_disabled(name)
        }
        self._roles_by_name: dict[str, set[str]] = {}
        for role in ROLES:
            names = [*list_role_names(role), *(GAIN_NAMES if role == "reward" else ())]
            if explicit_name := self.explicit_names.get(role):
                names = [
                    normalise_name(name) for name in (explicit_name, *explicit_name.split(","))
                ]
            for name in filter(None, names):
                self._roles_by_name.setdefault(name, set()).add(role)

    def find_roles(self, cells: Iterable[str]) -> set[str]:
        names = self._roles_by_name.keys() & map(normalise_name, cells)
        return {role for name in names for role in self._roles_by_name[name]}

    def count_required_roles(self, cells: Iterable[str]) -> int:
        """Return 2 if `cells` name a choice and an outcome, and 1 if they name one of these."""
        roles = self.find_roles(cells)
        return ("choice" in roles) + bool(roles & {"reward", "paying_option"})

    def has_trial_columns(self, cells: Iterable[str]) -> bool:
        return self.count_required_roles(cells) == 2
