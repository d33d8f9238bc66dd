"""A result directory stays consistent under interrupts, concurrent writers and locked files."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from helpers import EXAMPLE, KALMAN, ROOT

import banditfit
from banditfit import FitWarning, InputError
from banditfit.inference.estimator import Estimator

FORMAT_2 = ROOT / "tests" / "data" / "format_2"  # written by release 0.2.0; figures omitted
TABLE = pd.read_csv(EXAMPLE)
UNCONVERGED = {"chains": 2, "draws": 20, "retries": 0, "verbose": False}
TABLE_NAMES = {
    "fit": ["subjects", "trials", "groups", "differences", "effects", "reliability", "checks"],
    "comparison": ["models", "subjects", "checks"],
    "recovery": ["confusion", "parameters", "subjects", "tradeoffs"],
}


def read_files(directory):
    """Return the visible files, by relative path."""
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def count_subjects(directory):
    """Return the distinct subject counts of the files that `load` accepts."""
    saved = banditfit.load(directory)
    return {saved.record["subjects"], len(saved.subjects), saved.trials["subject"].nunique()}


def assert_equal_results(actual, expected, kind):
    for name in TABLE_NAMES[kind]:
        if getattr(expected, name) is None:
            assert getattr(actual, name) is None
        else:
            pd.testing.assert_frame_equal(
                getattr(actual, name), getattr(expected, name), check_dtype=False, check_exact=True
            )
    assert (actual.record, actual.methods) == (expected.record, expected.methods)


@pytest.fixture(scope="module")
def fits():
    """Converged fits of 6 and of 9 subjects."""
    return [banditfit.fit(TABLE.query(f"subject <= {n}"), "map", verbose=False) for n in (6, 9)]


@pytest.fixture(scope="module")
def first_directory(fits, tmp_path_factory):
    fits[0].save(directory := tmp_path_factory.mktemp("first"))
    return directory


@pytest.fixture
def out(first_directory, tmp_path):
    return shutil.copytree(first_directory, tmp_path / "out")


@pytest.mark.slow
def test_an_unconverged_fit_is_saved_beside_a_converged_one(out):
    before = read_files(out)
    with pytest.warns(FitWarning) as warnings:
        fit = banditfit.fit(EXAMPLE, out=out, **UNCONVERGED)
    assert "were kept" in str(warnings[0].message) and fit.directory == out / "unconverged"
    assert read_files(out).items() > before.items()
    assert count_subjects(out / "unconverged") == {24}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "signal_number", "status"),
    [("fit", signal.SIGINT, 3), ("fit", signal.SIGTERM, 143), ("compare", signal.SIGTERM, 143)],
)
def test_a_signal_saves_the_draws_and_keeps_the_converged_fit(out, command, signal_number, status):
    script = f"""
import os, signal, sys
from banditfit.cli import main
from banditfit.inference.mcmc.chains import Chain
signal.signal(signal.SIGINT, signal.default_int_handler)
sample_until, pending = Chain.sample_until, [{int(signal_number)}]
def signal_after_100_draws(chain, draws, seconds):
    if chain.draws >= 100 and pending:
        os.kill(os.getpid(), pending.pop())
    sample_until(chain, 100)
Chain.sample_until = signal_after_100_draws
sys.exit(main())
"""
    before = read_files(out)
    models = ["--models", "delta", "delta+lapse"] if command == "compare" else []
    arguments = [command, EXAMPLE, "--out", out, "--threads", "1", *models]
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert process.returncode == status, process.stderr.decode()
    assert read_files(out).items() > before.items()
    (path,) = out.rglob("*.nc")
    posterior = xarray.load_datatree(path, engine="h5netcdf")
    assert posterior.posterior.sizes["draw"] == 100 and not posterior.attrs["converged"]


def test_concurrent_writers_leave_one_consistent_result(fits, out, monkeypatch):
    monkeypatch.setattr(banditfit.Fit, "_render_figure_files", lambda fit: {})

    def save_and_load(index):
        fits[index % 2].save(out)
        return count_subjects(out)

    with ThreadPoolExecutor(4) as pool:
        assert all(counts in ({6}, {9}) for counts in pool.map(save_and_load, range(40)))


@pytest.mark.slow
@pytest.mark.parametrize("rename_count", [0, 1, 3, 6, 10])
def test_a_kill_between_renames_loses_no_result(fits, out, tmp_path, rename_count):
    fits[1].save(tmp_path / "second")
    script = f"""
import itertools, os, sys, banditfit
renames = itertools.count()
def exit_at_rename(event, arguments):
    if event == "os.rename" and "out" in str(arguments[1]) and next(renames) == {rename_count}:
        os._exit(9)
saved = banditfit.load("second")
sys.addaudithook(exit_at_rename)
saved.save("out")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert count_subjects(out) == ({9} if rename_count else {6})
    fits[0].save(out)
    assert count_subjects(out) == {6}


def test_a_locked_file_raises_until_it_is_closed(fits, out, monkeypatch):
    replace = os.replace

    def replace_unless_subjects_file(source, target):
        if Path(target) == out / "subjects.csv":
            raise PermissionError(13, "Permission denied", str(target))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_unless_subjects_file)
        with pytest.raises(InputError, match=r"subjects\.csv.*Close any program"):
            fits[1].save(out)
        with pytest.raises(InputError, match=r"subjects\.csv"):
            banditfit.load(out)
    assert count_subjects(out) == {9}


def test_a_conflict_that_arises_during_the_fit_loses_neither_result(out, monkeypatch):
    open_file = Path.open
    get_estimates = Estimator.get_estimates

    def open_as_if_locked(path, mode="r", *arguments, **options):
        if path == out / "subjects.csv" and mode != "rb":
            raise PermissionError(13, "Permission denied")
        return open_file(path, mode, *arguments, **options)

    def lock_and_estimate(estimator, method):
        monkeypatch.setattr(Path, "open", open_as_if_locked)
        return get_estimates(estimator, method)

    monkeypatch.setattr(Estimator, "get_estimates", lock_and_estimate)
    with pytest.raises(InputError, match=r"subjects\.csv.*saved in .* instead"):
        banditfit.fit(EXAMPLE, "map", out=out, verbose=False)
    (fallback,) = out.glob("results-*")
    assert (count_subjects(out), count_subjects(fallback)) == ({6}, {24})


def test_load_rejects_mixed_format_2_saves_and_warns_of_an_edit(tmp_path):
    directory = shutil.copytree(FORMAT_2, tmp_path / "old")
    with (directory / "groups.csv").open("a") as file:
        file.write("\n")
    with pytest.warns(FitWarning, match=r"have changed.*groups\.csv"):
        banditfit.load(directory)

    manifest = json.loads((directory / ".banditfit-fit.json").read_text())
    manifest["subjects.csv"].insert(0, "the old digest")
    manifest["fit.json"].append("the new digest")
    (directory / ".banditfit-fit.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="mixes the files of two runs"):
        banditfit.load(directory)


def test_results_of_release_0_2_0_load_completely():
    saved = banditfit.load(FORMAT_2)
    parts = {"fit": saved, "comparison": saved.comparison, "recovery": saved.recovery}
    loaded_names = set()
    for kind, part in parts.items():
        for name in TABLE_NAMES[kind]:
            file_name = part.layout.table_files[name]
            loaded_names.add(file_name)
            table = getattr(part, name)
            stored = pd.read_csv(FORMAT_2 / file_name)
            assert list(table) == list(stored) and len(table) == len(stored)
            numbers = stored.drop(columns=["flag", "versus"], errors="ignore").select_dtypes(
                "number"
            )
            np.testing.assert_array_equal(table[numbers.columns].astype(float), numbers)
        record = json.loads((FORMAT_2 / f"{kind}.json").read_text())
        assert part.record | {"tables": record["tables"]} == record
        assert part.methods == (FORMAT_2 / part.layout.methods_file).read_text()
    assert loaded_names == {path.name for path in FORMAT_2.glob("*.csv")}
    assert {"007", "=1+1"} < set(saved.subjects["subject"])
    alpha = saved.posterior.posterior["alpha"].mean(["chain", "draw"]).to_series()
    np.testing.assert_allclose(saved.subjects["alpha"], alpha[saved.subjects["subject"]])


@pytest.mark.slow
@pytest.mark.parametrize("format_name", ["format_1", "format_2"])
def test_earlier_formats_round_trip_through_load_and_save(format_name, tmp_path):
    original = banditfit.load(FORMAT_2.with_name(format_name))
    original.save(tmp_path)
    copy = banditfit.load(tmp_path)
    assert_equal_results(copy, original, "fit")
    assert_equal_results(copy.comparison, original.comparison, "comparison")
    assert_equal_results(copy.recovery, original.recovery, "recovery")
    assert copy.posterior.equals(original.posterior)


@pytest.mark.slow
def test_a_comparison_keeps_each_models_fit_through_saving_and_pickling(tmp_path):
    table = TABLE.query("subject <= 8")
    options = {"out": tmp_path / "first", "verbose": False}
    comparison = banditfit.compare(table, ["delta", KALMAN], **options)
    recovery = banditfit.recover(table, ["delta"], payoffs="resample", **options)
    assert repr(comparison.fits["delta"])
    pickle.loads(pickle.dumps(banditfit.load(tmp_path / "first"))).save(tmp_path / "second")
    saved = banditfit.load(tmp_path / "second")
    assert_equal_results(saved.recovery, pickle.loads(pickle.dumps(recovery)), "recovery")
    for copy in (saved.comparison, pickle.loads(pickle.dumps(comparison))):
        assert_equal_results(copy, comparison, "comparison")
        assert list(copy.fits) == ["delta", "kalman"]
        for name, fit in comparison.fits.items():
            assert_equal_results(copy.fits[name], fit, "fit")
            assert copy.fits[name].posterior.equals(fit.posterior)

    banditfit.compare(table, ["delta", "delta+lapse"], evidence=False, **options)
    subjects_files = (tmp_path / "first").glob("comparison_fits/*/subjects.csv")
    assert {path.parent.name for path in subjects_files} == {"delta", "delta+lapse"}


def test_a_printed_fit_can_be_pickled_and_then_saved(fits, tmp_path):
    summary = repr(fits[0])
    copy = pickle.loads(pickle.dumps(fits[0]))
    assert isinstance(copy, banditfit.Fit) and repr(copy) == summary and copy.converged
    copy.save(tmp_path)
    assert_equal_results(banditfit.load(tmp_path), fits[0], "fit")


def test_skipped_data_files_are_reported(tmp_path):
    sites = tmp_path / "sites"
    paths = [sites / "a", sites / "b", tmp_path / "linked", sites / ".old"]
    for index, path in enumerate(paths):
        path.mkdir(parents=True)
        TABLE[(TABLE["subject"] - 1) // 6 == index].to_csv(path / "trials.csv", index=False)
    (sites / "c").symlink_to(tmp_path / "linked")
    (sites / "a" / "cycle").symlink_to(sites)
    banditfit.fit(sites / "a" / "trials.csv", "map", out=sites / "a", verbose=False)
    record = banditfit.fit(sites, "map", out=sites, verbose=False).record
    assert (record["subjects"], record["choices"]) == (18, 1800) and not record["warnings"]
    assert f"Skipped banditfit's own results in: {sites / 'a'}" in record["data"]
    assert f"Skipped as hidden: {sites / '.old'}" in record["data"]
    assert banditfit.fit(sites, "map", verbose=False).record["choices"] == 1800
