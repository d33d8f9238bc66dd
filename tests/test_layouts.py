"""MATLAB, R, SPSS and Stata files, wide layouts, BIDS, and directories with other files."""

import json
import sys

import matio
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from advice import follow_advice, list_advice, read_and_lint, score_dataset, score_table
from designs import simulate_iowa, simulate_learners
from helpers import ROOT
from scipy.io import savemat

from banditfit import InputError
from banditfit.data.io.directories import list_table_files

TABLE = simulate_learners(0, subjects=3, trials=12)
EXPECTED = score_table(TABLE)
SUBJECTS = [
    {"id": f"p{subject}", "choice": rows["choice"].to_numpy(), "reward": rows["reward"].to_numpy()}
    for subject, rows in TABLE.groupby("subject")
]
MATRICES = {name: TABLE[name].to_numpy().reshape(3, 12) for name in ("choice", "reward")}


def make_struct_array(records):
    fields = [(name, object) for name in records[0]]
    return np.array([tuple(record.values()) for record in records], fields)


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


WRITERS = {
    "cell array of structs.mat": lambda path: savemat(path, {"data": np.array(SUBJECTS), "n": 3}),
    "struct array.mat": lambda path: savemat(path, {"data": make_struct_array(SUBJECTS)}),
    "struct for each trial.mat": lambda path: savemat(
        path, {"trials": make_struct_array(TABLE.to_dict("records"))}
    ),
    "workspace.mat": lambda path: savemat(
        path, {name: TABLE[name].to_numpy() for name in TABLE} | {"loss": 5, "grid": np.eye(3)}
    ),
    "table.mat": lambda path: matio.save_to_mat(path, {"T": TABLE}, version="v7"),
    "table in version 7.3.mat": lambda path: matio.save_to_mat(path, {"T": TABLE}, version="v7.3"),
    "frame.rds": lambda path: rdata.write_rds(path, TABLE),
    "factors.rds": lambda path: rdata.write_rds(
        path, TABLE.assign(choice=pd.Categorical(TABLE["choice"].map({1: "L", 2: "R"})))
    ),
    "list.rds": lambda path: rdata.write_rds(path, SUBJECTS),
    "several objects.RData": lambda path: rdata.write_rda(
        path, {"ages": pd.DataFrame({"subject": [1, 2, 3]}), "trials": TABLE, "seed": 1}
    ),
    "labelled.sav": lambda path: pyreadstat.write_sav(
        TABLE.rename(columns=str.upper), path, variable_value_labels={"REWARD": {0: "no", 1: "won"}}
    ),
    "table.dta": lambda path: TABLE.to_stata(path, write_index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_statistics_formats(tmp_path, name):
    WRITERS[name](str(tmp_path / name))
    dataset = read_and_lint(tmp_path / name)
    assert len(dataset.trials.ids) == 3 and score_dataset(dataset) == EXPECTED


@pytest.mark.parametrize("suffix", [".mat", ".rds", ".RData", ".sav", ".dta", ".parquet", ".xlsx"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (path := tmp_path / f"trials{suffix}").write_bytes(b"damaged" * 40)
    with pytest.raises(InputError, match=f"Cannot read .*trials{suffix}"):
        read_and_lint(path)


@pytest.mark.parametrize("name", ["table.mat", "table in version 7.3.mat"])
def test_a_matlab_table_without_the_optional_library(tmp_path, monkeypatch, name):
    WRITERS[name](str(tmp_path / name))
    monkeypatch.setitem(sys.modules, "matio", None)
    with pytest.raises(InputError, match="pip install mat-io"):
        read_and_lint(tmp_path / name)


def test_matlab_files_for_each_subject_beside_other_files(tmp_path):
    for struct in SUBJECTS:
        savemat(tmp_path / f"{struct['id']}.mat", {"data": struct})
    pd.DataFrame(SUBJECTS[0]).to_csv(tmp_path / "p1.csv", index=False)
    (tmp_path / "eeg.mat").write_text("damaged")
    dataset = read_and_lint(tmp_path)
    assert score_dataset(dataset) == EXPECTED and "eeg.mat" in dataset.warnings[0]
    savemat(tmp_path / "p2.mat", {"choice": [1, 2, 1], "reward": [1, 0]})
    with pytest.raises(InputError, match=r"'reward' has the shape \(2,\)"):
        read_and_lint(tmp_path / "p2.mat")


def test_matrices_of_subjects_by_trials(tmp_path):
    savemat(tmp_path / "t.mat", MATRICES)
    rdata.write_rds(tmp_path / "t.rds", MATRICES | {"N": 3})
    for name in ("t.mat", "t.rds"):
        assert score_dataset(follow_advice(tmp_path / name, "3 rows")) == EXPECTED


def test_wide_r_frames_of_two_samples(tmp_path):
    objects = {}
    for name, matrix in MATRICES.items():
        for count in (12, 10):
            columns = [f"{name}_{trial + 1}" for trial in range(count)]
            objects[f"{name}_{count}"] = pd.DataFrame(matrix[:, :count], columns=columns)
    rdata.write_rda(tmp_path / "t.RData", objects)
    options = {"wide": True, "subject": "subject,file"}
    assert {"subject": "subject,file"} in list_advice(
        tmp_path / "t.RData", "Subject .1.", wide=True
    )
    dataset = read_and_lint(tmp_path / "t.RData", **options)
    assert score_dataset(dataset) == EXPECTED + score_table(TABLE[TABLE["trial"] <= 10])


@pytest.mark.parametrize("pattern", ["{}_{}", "{}{}", "{}.{:02}"])
def test_a_wide_table(tmp_path, pattern):
    wide = TABLE.pivot(index="subject", columns="trial")
    wide.columns = [pattern.format(*key) for key in wide.columns]
    wide = wide[sorted(wide)].assign(group=["a", "a", "b"], item1=1, item2=5)
    wide.to_csv(tmp_path / "wide.csv")
    for source in (wide, tmp_path / "wide.csv"):
        dataset = follow_advice(source, "may be wide", group="group")
        assert score_dataset(dataset) == EXPECTED and dataset.groups == ["a", "a", "b"]
    with pytest.raises(InputError, match="trial 12"):
        read_and_lint(wide.drop(columns=pattern.format("reward", 12)), wide=True)


@pytest.mark.parametrize("has_header", [True, False])
def test_wide_matrices_in_several_files(tmp_path, has_header):
    table = simulate_iowa(0, 4)
    for name, stem in {"choice": "Deck", "gain": "Wins", "loss": "Losses"}.items():
        matrix = pd.DataFrame(table[name].to_numpy(float).reshape(4, 100), ["A", "B", "C", "D"])
        matrix.iloc[3, 95:] = np.nan
        matrix.columns = [f"{stem}_{trial}" for trial in range(1, 101)]
        if has_header:  # as R's write.table saves it; the rows of one file are in another order
            rows = matrix[::-1] if name == "loss" else matrix
            rows.to_csv(tmp_path / f"{name}.csv", index_label=False, quoting=2)
        else:
            matrix.to_csv(tmp_path / f"{stem}.csv", header=False, index=False)
    with pytest.raises(InputError, match="the stems are: Deck, Losses, Wins"):
        read_and_lint(tmp_path, wide=True)
    dataset = read_and_lint(tmp_path, wide=True, choice="Deck")
    assert len(dataset.trials.choice) == 395 and len(dataset.origins) == 3
    assert score_dataset(dataset, 0.01) == score_table(
        table[:395].eval("reward = gain - loss"), beta=0.01
    )


def test_wide_losses_under_another_stem_are_detected(tmp_path):
    table = simulate_iowa(0, 4)
    for name, stem in {"choice": "Choice", "gain": "Reward", "loss": "Fee"}.items():
        matrix = pd.DataFrame(table[name].to_numpy().reshape(4, 100)).add_prefix(stem)
        matrix.to_csv(tmp_path / f"{name}.csv")
    expected = score_table(table.eval("reward = gain - loss"), beta=0.01)
    assert score_dataset(follow_advice(tmp_path, "'Fee'", wide=True), 0.01) == expected


def test_a_transposed_table_and_a_med_pc_log_are_named(tmp_path):
    TABLE[:12].T.to_csv(tmp_path / "t.csv", header=False)
    with pytest.raises(InputError, match=r"is transposed.*read_csv"):
        read_and_lint(tmp_path / "t.csv")
    converted = pd.read_csv(tmp_path / "t.csv", header=None, index_col=0).T
    assert score_dataset(read_and_lint(converted)) == score_table(TABLE[:12])
    write_file(
        tmp_path / "log.txt", "File: C:\\a\n\nStart Date: 01/02/20\nSubject: 4\nMSN: x\nA:\n"
    )
    with pytest.raises(InputError, match=r"MED-PC log.*Convert"):
        read_and_lint(tmp_path / "log.txt")


def test_files_without_trials_are_passed_over_by_name(tmp_path):
    for subject, rows in TABLE.assign(block=1).groupby("subject"):
        rows.to_csv(tmp_path / f"{subject}.csv", index=False)
    write_file(tmp_path / "aborted.csv", "choice,reward,subject\n,,4\n")
    write_file(tmp_path / "survey.csv", 'id,notes,more\n1,"my choice\n"was" a, b, c, d\nreward\n')
    dataset = read_and_lint(tmp_path)
    assert score_dataset(dataset) == EXPECTED
    assert "Passed over, as holding no trials: aborted.csv, survey.csv" in dataset.summary_lines


@pytest.mark.parametrize("where", ["file!=broken", "file!=broken.csv", "file=p*", "file!=*oke*"])
def test_a_file_that_where_excludes_is_not_parsed(tmp_path, where):
    TABLE.to_csv(tmp_path / "p1.csv", index=False)
    write_file(tmp_path / "broken.csv", "subject,choice,reward\n1,1,1\n1,1,1,1,1\n")
    dataset = read_and_lint(tmp_path, where=where)
    assert score_dataset(dataset) == EXPECTED and not dataset.warnings


@pytest.fixture
def bids_root(tmp_path):
    write_file(
        tmp_path / "participants.tsv", "participant_id\tage\nsub-01\t20\nsub-02\t31\nsub-03+b\t45\n"
    )
    for label, (_, rows) in zip(["01", "02", "03+b"], TABLE.groupby("subject"), strict=True):
        events = rows.assign(onset=rows["trial"] * 2.5)[["onset", "choice", "reward"]]
        text = events.sample(frac=1, random_state=0).to_csv(sep="\t", index=False)
        name = f"sub-{label}/func/sub-{label}_task-bandit_events.tsv"
        for directory in (".", "derivatives/clean", "sourcedata"):
            write_file(tmp_path / directory / name, text)
        (tmp_path / name.replace("events.tsv", "bold.nii.gz")).symlink_to("../../.git/annex/absent")
    return tmp_path


def test_bids(bids_root):
    dataset = read_and_lint(bids_root, formula="~ age", covariates=bids_root / "participants.tsv")
    assert dataset.trials.ids == ("01", "02", "03+b") and not dataset.warnings
    assert score_dataset(dataset) == EXPECTED and len(list_table_files([bids_root])) == 4
    (bids_root / "sub-01/func/sub-01_task-bandit_run-2_events.tsv").symlink_to("absent")
    assert "datalad get" in read_and_lint(bids_root).warnings[0]


def test_bids_with_two_tasks(bids_root):
    text = "onset\tchoice\treward\n1\t1\t0\n2\t2\t1\n"
    write_file(bids_root / "sub-01/func/sub-01_task-guess_events.tsv", text)
    advice = list_advice(bids_root, "^The file names give 2 tasks")
    assert score_dataset(read_and_lint(bids_root, **advice[0])) == EXPECTED


def test_a_missing_choice_column_lists_the_columns_of_the_trials(bids_root):
    for path in bids_root.glob("sub-*/func/*.tsv"):
        path.write_text(path.read_text().replace("choice", "button").replace("reward", "money"))
    with pytest.raises(InputError, match="no choice column among onset, button, money"):
        read_and_lint(bids_root)


def test_the_bids_example_takes_its_participants_as_covariates():
    root = ROOT / "examples" / "bids"
    dataset = read_and_lint(root, formula="~ age", covariates=root / "participants.tsv")
    assert len(dataset.trials.ids) == 3 and not dataset.warnings


@pytest.mark.parametrize(("suffix", "column"), [(".csv", "response"), (".json", "responses")])
def test_jspsych_answers_in_a_json_string(tmp_path, suffix, column):
    for subject, rows in TABLE.groupby("subject"):
        survey = {"task": "survey", column: json.dumps({"participant": f"p{subject}"})}
        trials = [
            {"task": "pick", "response": x.choice, "reward": x.reward} for x in rows.itertuples()
        ]
        records = pd.DataFrame([survey, *trials], dtype=object)
        text = records.to_csv(index=False) if suffix == ".csv" else json.dumps([survey, *trials])
        write_file(tmp_path / f"{subject}{suffix}", text)
    dataset = read_and_lint(tmp_path, subject="response.participant")
    assert dataset.trials.ids == ("p1", "p2", "p3") and score_dataset(dataset) == EXPECTED


@pytest.mark.parametrize("name", ["subj_idx", "ppt", "participant_no"])
def test_less_usual_names(name):
    renamed = TABLE.rename(columns={"subject": name, "choice": "choice1"})
    assert score_dataset(read_and_lint(renamed)) == EXPECTED
    assert read_and_lint(TABLE.assign(**{name: 7})).get_column_name("subject") == "subject"


COVARIATES = "subject,age\n1,20.5\n2,31\n3,45\n"
COVARIATE_VARIANTS = {
    "semicolons": COVARIATES.replace(",", ";").replace(".", ",").encode(),
    "tabs in UTF-16": COVARIATES.replace(",", "\t").encode("utf-16"),
    "upper case": COVARIATES.upper().encode("utf-8-sig"),
    "a title": f"Subject list, Zürich\n\n{COVARIATES}\n,\n".encode("cp1252"),
    "reordered": b"age,Participant ID\n45,3\n20.5,1\n31,2\n",
}


@pytest.mark.parametrize("name", COVARIATE_VARIANTS)
def test_covariates_as_people_save_them(tmp_path, name):
    (path := tmp_path / "people.csv").write_bytes(COVARIATE_VARIANTS[name])
    predictors = read_and_lint(TABLE, formula="~ age", covariates=path).trials.predictors
    (term,) = predictors.get_terms("alpha")
    assert np.corrcoef(term.between, [20.5, 31, 45])[0, 1] == pytest.approx(1)
