"""Write three simulated subjects' trials in the formats of PsychoPy, jsPsych, E-Prime and BIDS."""

import json
from pathlib import Path

import pandas as pd

import banditfit

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


def prepare_output_path(relative_path: str) -> Path:
    """Return the path of an example file, after creating its directory."""
    path = EXAMPLES_DIRECTORY / relative_path
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_psychopy(subject: int, trials: pd.DataFrame) -> None:
    rows = [{"welcome.keys": "space"}] + [
        {"trials.thisN": trial.trial - 1, "pick.keys": trial.key, "points": trial.reward}
        for trial in trials.itertuples()
    ]
    table = pd.DataFrame(rows, dtype=object).assign(participant=f"0{subject}", expName="bandit")
    table.to_csv(
        prepare_output_path(f"psychopy/0{subject}_bandit.csv"), index=False, encoding="utf-8-sig"
    )


def write_jspsych(subject: int, trials: pd.DataFrame) -> None:
    rows: list[dict[str, object]] = [
        {"task": "survey", "response": {"participant": f"0{subject}"}},
        {"task": "instructions", "response": "enter"},
    ]
    for trial in trials.itertuples():
        rows += [
            {"task": "pick", "response": trial.key},
            {"task": "feedback", "outcome": trial.word},
        ]
    records = ",\n".join(json.dumps(row | {"trial_index": i}) for i, row in enumerate(rows))
    prepare_output_path(f"jspsych/bandit_{subject}.json").write_text(f"[{records}]\n")


def write_bids(subject: int, trials: pd.DataFrame) -> None:
    rows = []
    for trial in trials.itertuples():
        rows += [
            {
                "onset": 6 * trial.trial,
                "duration": 2,
                "trial_type": "response",
                "choice": trial.key,
            },
            {
                "onset": 6 * trial.trial + 3,
                "duration": 1,
                "trial_type": "feedback",
                "reward": trial.reward,
            },
        ]
    name = f"bids/sub-0{subject}/func/sub-0{subject}_task-bandit_events.tsv"
    pd.DataFrame(rows, dtype=object).to_csv(
        prepare_output_path(name), sep="\t", index=False, na_rep="n/a"
    )


def write_eprime(trials: pd.DataFrame) -> None:
    column_names = {"subject": "Subject", "trial": "Block", "key": "Pick.RESP", "reward": "Payoff"}
    table = trials[list(column_names)].rename(columns=column_names).assign(Session=1)
    text = "bandit.emrg3\r\n" + table.to_csv(sep="\t", index=False, lineterminator="\r\n")
    prepare_output_path("eprime.txt").write_bytes(text.encode("utf-16"))


def write_wide(trials: pd.DataFrame) -> None:
    table = trials.rename(columns={"choice": "Deck", "reward": "Reward"})
    table = table.pivot(index="subject", columns="trial", values=["Deck", "Reward"])
    table.columns = [f"{stem}_{trial}" for stem, trial in table.columns]
    table.to_csv(prepare_output_path("wide.csv"))


simulated = banditfit.simulate({"alpha": [0.2, 0.4, 0.6], "beta": 4}, trials=40, volatility=1)
simulated = simulated.astype({"reward": int}).assign(
    key=simulated["choice"].map({1: "f", 2: "j"}),
    word=simulated["reward"].map({0: "nothing", 1: "win"}),
)
for subject, subject_trials in simulated.groupby("subject"):
    write_psychopy(subject, subject_trials)
    write_jspsych(subject, subject_trials)
    write_bids(subject, subject_trials)
write_eprime(simulated)
write_wide(simulated)
participants = "participant_id\tage\nsub-01\t24\nsub-02\t31\nsub-03\t27\n"
prepare_output_path("bids/participants.tsv").write_text(participants)
