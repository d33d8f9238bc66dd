"""Files as labs save them. Log-likelihoods are worked by hand, at α = 0.5 and β = 1."""

import gzip
import hashlib
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import banditfit
from banditfit import FitWarning, InputError
from banditfit.data.dataset import read_dataset
from banditfit.data.io import delimited, limits
from banditfit.data.options import Reading
from banditfit.data.trials import Needs

FOUR = -2.569103  # of L 1, L 0, R 1, R 1
HEAD = "subject,choice,reward\n"
ROWS = [("L", 1), ("L", 0), ("R", 1), ("R", 1)]
RECORDS = [{"subject": "k", "choice": choice, "reward": reward} for choice, reward in ROWS]


def format_rows(pattern):
    return "".join(pattern.format(c=c, r=r, i=i) + "\n" for i, (c, r) in enumerate(ROWS, 1))


def read_source(source, needs=None, **options):
    return read_dataset(source, Reading(**options), needs or Needs())


def compute_log_likelihood(source, **options):
    options |= {"reward_scale": 1, "initial_value": 0}
    total = banditfit.log_likelihood(source, {"alpha": 0.5, "beta": 1}, **options).sum()
    return pytest.approx(total, abs=1e-6)


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="t.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


NOTED = "subject,choice,reward,note\n"
SAME_FOUR = {
    "E-Prime.txt": (
        ("C:\\all.emrg2\r\nSubject\tChoice\tReward\r\n" + format_rows("k\t{c}\t{r}\r")).encode(
            "utf-16"
        ),
        {},
    ),
    "Excel.csv": (
        ("subject;choice;reward;x\n" + format_rows("Zoë;{c};{r};€")).encode("cp1252"),
        {},
    ),
    "R.txt": ('"subject" "choice" "reward"\n' + format_rows('"{i}" "k" "{c}" {r}'), {}),
    "closing separator.csv": (HEAD + format_rows("k,{c},{r},"), {}),
    "total.csv": (HEAD + format_rows("k,{c},{r}") + "Total,,3\n", {}),
    "records.json": (json.dumps(RECORDS), {}),
    "lines.jsonl": ("\n".join(map(json.dumps, RECORDS)), {}),
    "columns.json": (json.dumps(pd.DataFrame(RECORDS).to_dict("list")), {}),
    "nested.json": (
        json.dumps({"id": "k", "data": [{"choice": c, "reward": r, "x": [1]} for c, r in ROWS]}),
        {},
    ),
    "headerless.txt": (format_rows("{c} {r}"), {"choice": 1, "reward": 2, "subject": "none"}),
    "PsychoPy.csv": (
        "\ufeffloop.thisN,pick.keys,reward,participant,\n,,,k,\n"
        + format_rows("{i},['{c}'],{r},k,")
        + ",,,k,\n",
        {"choice": "pick.keys"},
    ),
    "PsychoPy, with tidied names.csv": (
        "loop_this_n,choice,reward,participant\n,,,k\n" + format_rows("{i},{c},{r},k") + ",,,k\n",
        {},
    ),
    "one ID.csv": ("trial_type,id,choice,reward\nsurvey,k,,\n" + format_rows("pick,,{c},{r}"), {}),
    "ID at the end.csv": ("task," + HEAD + format_rows("a,NA,{c},{r}") + "survey,k,NA,NA\n", {}),
    "sub-k_events.tsv": (
        "trial\tchoice\treward\n" + format_rows("{i}\t{c}\tn/a\n{i}\tn/a\t{r}"),
        {},
    ),
    "unnumbered events.csv": (
        "subject,trial_index,context,choice,reward\n"
        + format_rows("k,{i}0,x,,\nk,{i}1,,{c},\nk,{i}2,,,{r}"),
        {},
    ),
    "practice.csv": (
        "subject,block,choice,reward\nk,,a,1\nk,0,b,0\n" + format_rows("k,,,\nk,1,{c},{r}"),
        {"where": "block=1"},
    ),
    "later trials.csv": (
        "subject,trial,phase,choice,reward\nk,0,x,R,1\n"
        + format_rows("k,{i},x,{c},{r}")
        + "k,5,y,L,1",
        {"where": "trial>0; phase!=Y"},
    ),
    "words.csv": (
        HEAD + format_rows("k,{c},{r}").replace("1", "Win").replace("0", "nothing"),
        {"reward_values": "win=1; nothing=0"},
    ),
    "key codes.csv": (HEAD + format_rows("k,{c},{r}").replace("L", "37").replace("R", "39"), {}),
    "stray quotes.csv": (NOTED + 'k,L,1,"a\nk,L,0,b\nk,R,1,c"\nk,R,1,d\n', {}),
    "open quote.csv": (NOTED + 'k,L,1,a\nk,L,0,"b\nk,R,1,c\nk,R,1,d\n', {}),
    "multi-line cells.csv": (NOTED + format_rows('k,{c},{r},"<p>Left, or right?\n\n</p>"'), {}),
}


@pytest.mark.parametrize("name", SAME_FOUR)
def test_the_same_four_trials(write_file, name):
    content, options = SAME_FOUR[name]
    path = write_file(content, name)
    assert compute_log_likelihood(path, **options) == FOUR
    trials = read_source(path, **options).trials
    assert (len(trials.choice), list(trials.scored_counts)) == (4, [4])


@pytest.mark.parametrize("word", ["None", "no response", "TIMEOUT", "[]"])
def test_words_for_a_missed_trial(write_file, word):
    assert (
        compute_log_likelihood(write_file(HEAD + format_rows(f"k,{{c}},{{r}}\nk,{word},1"))) == FOUR
    )


# Scored trials and log-likelihood, under options that a user would give.
REFERENCE = {
    "timeout_word.csv": (4, FOUR, {}),
    "timeout_none.csv": (4, FOUR, {}),
    "timeout_code.csv": (11, -11.940256, {"missing": 2}),
    "gain_and_loss.csv": (5, -3.180619, {}),
    "headerless.txt": (9, -6.994628, {"choice": 1, "reward": 2, "subject": "none"}),
    "block_is_a_bin.csv": (6, -3.456443, {"block": "none"}),
    "offered_pairs.csv": (6, -4.164467, {}),
    "forced_trials.csv": (3, -1.493547, {}),
    "per_person": (7, -4.429474, {"subject": "file"}),
    "sheet_per_person.xlsx": (7, -4.429474, {"subject": "file"}),
    "practice_rows.csv": (4, FOUR, {"where": "block=1"}),
    "instruction_rows.csv": (4, FOUR, {"choice": "pick.keys"}),
    "session_and_block.csv": (8, -4.887967, {}),
    "event_rows.tsv": (4, FOUR, {"subject": "none"}),
    "word_rewards.csv": (4, FOUR, {"reward_values": "win=1; nothing=0"}),
} | dict.fromkeys(
    [
        "id_on_one_row.csv",
        "utf16.txt",
        "cp1252.csv",
        "r_table.txt",
        "records.json",
        "key_codes.csv",
    ],
    (4, FOUR, {}),
)


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_files(reference_directory, name):
    (scored, expected, options), path = (
        REFERENCE[name],
        reference_directory / "inputs" / "reading" / name,
    )
    assert (
        read_source(path, **options).trials.scored_counts.sum(),
        compute_log_likelihood(path, **options),
    ) == (
        scored,
        expected,
    )
    if options.keys() - {"subject"}:
        with pytest.raises(InputError, match=f"{next(iter(options))}="):
            read_source(path)


def test_the_reference_far_cell(reference_directory):
    with pytest.raises(InputError, match="CQ1048576"):
        read_source(reference_directory / "inputs" / "reading" / "far_cell.xlsx")


def test_large_files_read_as_small_ones_do(write_file, monkeypatch):
    monkeypatch.setattr(delimited, "_MIN_CATEGORICAL_LENGTH", 0)
    for name, (content, options) in SAME_FOUR.items():
        assert compute_log_likelihood(write_file(content, name), **options) == FOUR


def test_a_directory(write_file, tmp_path):
    first = write_file("trial,choice,reward\n" + format_rows("{i},{c},{r}"), "p10.csv")
    write_file("Reward\trt\tCHOICE\tTrial\n" + format_rows("{r}\t0.5\t{c}\t{i}"), "p2.tsv")
    write_file("The subject, choice, reward\nand more, of, it, here\n", "README.txt")
    write_file("Each file has the choice and the reward\nof, one, person\n", "about.txt")
    write_file("subject,age\np2,30\n", "ages.csv")
    write_file('{"choice": {"Description": "a key"}}', "task.json")
    write_file(b"\x80\x04\0\0", "p2.psydat")
    write_file(HEAD + "k,L,1\n", "fits/trial_values.csv")
    write_file("{}", "fits/fit.json")
    with pytest.raises(InputError, match='subject="file"'):
        read_source(tmp_path)
    dataset = read_source(tmp_path, subject="file")
    assert (
        dataset.trials.ids == ("p2", "p10")
        and compute_log_likelihood(tmp_path, subject="file") == 2 * FOUR
    )
    for name in ("README.txt", "about.txt", "ages.csv", "task.json", "p2.psydat"):
        assert name in dataset.summary_lines[1]
    assert dataset.origins[1] == (first, hashlib.sha256(first.read_bytes()).hexdigest())
    write_file("trial,choice,reward\n1,L,oops\n", "p3.csv")
    with pytest.raises(InputError, match=r"row 2 of p3\.csv: 'oops'"):
        read_source(tmp_path, subject="file")
    write_file("trial,key,reward\n1,L,1\n", "p3.csv")
    with pytest.warns(FitWarning, match=r"Left out.*p3\.csv"):
        compute_log_likelihood(tmp_path, subject="file")


def test_one_persons_trials_in_two_files(write_file):
    paths = [
        write_file("trial,choice,reward\n" + format_rows("{i},{c},{r}"), f"sub-1_run-{n}.csv")
        for n in "12"
    ]
    with pytest.raises(InputError, match=r'(?s)both sub-1_run-1.*block="file".*block="none"'):
        read_source(paths)
    assert (
        compute_log_likelihood(paths, block="file")
        == 2 * FOUR
        == compute_log_likelihood(paths, block="run")
    )
    assert (
        compute_log_likelihood(paths, block="none")
        == compute_log_likelihood(pd.DataFrame(RECORDS * 2)).expected
    )


def test_sheets_and_their_errors(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name in ("ann", "bob"):
        sheet = book.create_sheet(name)
        for row in [("choice", "reward", "ratio"), *((*row, "#DIV/0!") for row in ROWS)]:
            sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert read_source(path, subject="file").trials.ids == ("ann", "bob")
    assert compute_log_likelihood(path, subject="file") == 2 * FOUR
    for error in ("#DIV/0!", "#N/A", "#NAME?"):
        sheet["B3"] = error
        book.save(path)
        with pytest.raises(InputError, match=r"'reward', row 3 of sheet 'bob'.*sheet's error"):
            read_source(path, subject="file")
    sheet["CQ1048576"] = "x"
    book.save(path)
    with pytest.raises(InputError, match="CQ1048576"):
        read_source(path)


def test_the_size_limit_is_on_what_a_file_expands_to(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    content = (HEAD + "k,L,1\n" * 5_000).encode()
    with zipfile.ZipFile(book := tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", content)
    for path in (write_file(gzip.compress(content), "t.csv.gz"), book):
        assert path.stat().st_size < 10_000
        with pytest.raises(InputError, match="limit of 10,000 bytes"):
            read_source(path)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.edat3", "binary", {}, "E-Prime file.*E-DataAid"),
        ("t.csv", NOTED + 'k,L,1,"a\nk,L,0,b\nk,R,1,c"\nk,R,1,"d, e"\n', {}, "quote in row 2"),
        (
            "t.csv",
            HEAD + format_rows("k,{c},0\nk,,{r}") * 3,
            {},
            "row 2: '0' is on a row with a choice",
        ),
        ("t.txt", "subject choice reward\nk L 1\nk 0\n", {}, "row 3 lacks a cell"),
        ("t.csv", HEAD + "1,L,1\n1,R,1\nNA,L,1\n", {}, "row 4: 'NA' is not an ID"),
        ("t.csv", HEAD + "k,L,1\n", {"where": "choice=l_"}, "has no 'l_'; it holds L"),
        ("t.csv", HEAD + "k,L,1\n", {"where": "import os"}, "must look like"),
    ],
)
def test_refusals_name_the_cause(write_file, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read_source(write_file(content, name), **options)


def make_table(**columns):
    size = len(next(iter(columns.values())))
    return pd.DataFrame({"subject": "k", "choice": "L", "reward": np.arange(size)} | columns)


def list_rewards_and_blocks(frame, **options):
    trials = read_source(frame, reward_scale=1, **options).trials
    return list(trials.reward), list(trials.block)


def test_time_order():
    phases = make_table(block=["train"] * 2 + ["test"] * 2, trial=[1, 2, 1, 2])
    assert list_rewards_and_blocks(phases) == ([0, 1, 2, 3], [0, 0, 1, 1])
    assert list_rewards_and_blocks(phases, block="none") == ([0, 1, 2, 3], [0] * 4)
    assert list_rewards_and_blocks(phases.assign(trial=range(4))[::-1]) == (
        [0, 1, 2, 3],
        [0, 0, 1, 1],
    )
    assert list_rewards_and_blocks(make_table(context=[*"aabab"], trial=[1, 2, 1, 3, 2]))[0] == [
        0,
        1,
        2,
        3,
        4,
    ]
    days = make_table(session=[2, 2, 1, 1], run=[1, 2, 1, 2])
    assert list_rewards_and_blocks(days, block="run") == ([2, 3, 0, 1], [0, 1, 2, 3])
    assert list_rewards_and_blocks(days, block="session,run") == ([0, 1, 2, 3], [0, 1, 2, 3])


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_rows_come_back_in_order(seed):
    rng = np.random.default_rng(seed)
    levels = {"subject": range(3), "session": (1, 2), "block": (9, 10), "trial": range(5)}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame = frame.assign(context=rng.integers(2, size=60), choice=1, reward=range(60))
    assert list_rewards_and_blocks(frame.sample(frac=1, random_state=seed))[0] == list(range(60))


def test_gains_and_losses():
    frame = make_table(gain=[5, 5, np.nan], loss=[0, -7, 2]).drop(columns="reward")
    for source in (frame, frame.assign(reward=[5, -2, -2])):
        trials = read_source(source, reward_scale=1).trials
        assert (list(trials.reward), list(trials.columns["loss"])) == ([5, -2, -2], [0, 7, 2])


def test_offered_options():
    frame = make_table(a=[*"XYZ"], b=[*"YZX"], choice=[*"XZX"], forgone=[2, np.nan, 4])
    for source, options in [
        (frame, {"offered": "a,b"}),
        (frame.assign(choice=[*"abb"]), {"offered": ["a", "b"]}),
        (frame.assign(choice=[*"fjj"]), {"offered": "a,b", "arms": "f,j"}),
        (frame.assign(offered=["X,Y", "Y|Z", "['Z', 'X']"]), {}),
    ]:
        trials = read_source(source, reward_scale=2, **options).trials
        assert list(trials.choice) == [0, 2, 0]
        assert trials.columns["offered"].tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
        np.testing.assert_equal(trials.columns["forgone"], [1, np.nan, 2])
    with pytest.raises(InputError, match="row 2: 'X' is not among the options"):
        read_source(frame.assign(choice="X"), offered="a,b")


@pytest.mark.parametrize("role", ["block", "context"])
@pytest.mark.parametrize("is_reshuffled", [False, True])
def test_stimuli_of_their_own(role, is_reshuffled):
    rng, stimulus_ids, parts = np.random.default_rng(0), np.arange(120), []
    for subject in range(3):
        pairs = (rng.permutation(stimulus_ids) if is_reshuffled else stimulus_ids).reshape(-1, 2)
        pair_indices, choice = np.repeat(np.arange(60), 4), np.tile([0, 0, 1, 1], 60)
        parts.append(
            make_table(
                choice=pairs[pair_indices, choice], reward=[1, 0, 1, 1] * 60, subject=subject
            )
        )
        parts[-1][role] = pair_indices
    assert compute_log_likelihood(
        pd.concat(parts), reward_coding="outcome"
    ).expected / 180 == pytest.approx(FOUR, abs=1e-6)


@pytest.mark.parametrize(
    ("choice", "options"),
    [(["nogo", "Go"], {}), ([0, 1], {}), (["None", "space"], {}), (["a", "z"], {"go": "z"})],
)
def test_responding_is_the_first_arm(choice, options):
    assert list(
        read_source(make_table(choice=choice), Needs(go=True), **options).trials.choice
    ) == [1, 0]


def test_columns_that_a_model_needs():
    frame = make_table(planet=["red", "blue", 0], choice=["L", "R", None], load=[2, 3, None])
    needs = Needs(numbers=("load", "bonus"), labels=("state",), optional=("bonus",))
    with pytest.raises(InputError, match=r"needs a column 'state'.*columns=.state=COLUMN"):
        read_source(frame, needs)
    columns = read_source(frame, needs, columns="state=planet").trials.columns
    np.testing.assert_equal(columns, {"load": [2, 3, np.nan], "state": [1, 0, -1]})


def test_the_input_keeps_its_index_and_types(write_file):
    frame = make_table(subject=[7, 3, 7], trial=[2, 1, 1], age=[9.5, 8, 9.5]).set_axis([*"xyz"])
    dataset = read_source(frame)
    pd.testing.assert_frame_equal(dataset.original, frame.drop(columns="age"))
    assert list(dataset.subject_labels) == [3, 7] and list(dataset.get_numbers("age")) == [
        8,
        9.5,
        9.5,
    ]
    assert (
        read_source(frame.assign(age=1)).origins
        != dataset.origins
        == read_source(frame.copy()).origins
    )
    assert list(read_source(write_file(HEAD + "007,L,1\n7,R,0\n")).original["subject"]) == [
        "007",
        "7",
    ]


def test_a_score_is_not_a_group():
    frame = make_table(subject=range(24), anxiety=np.arange(24) * 7 % 17, site=np.arange(24) % 4)
    assert len(set(read_source(frame, group="site").groups)) == 4
    with pytest.raises(InputError, match=r"a score, not groups.\n.*formula="):
        read_source(frame, group="anxiety")
