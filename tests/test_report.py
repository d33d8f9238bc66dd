"""What the pages, the summaries and the figures display."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection

import banditfit
from banditfit.analysis.columns import _describe_flags
from banditfit.inference.hierarchical import bayes_factors
from banditfit.report import precision
from banditfit.report.figures.checks import draw_checks_by_group
from banditfit.report.figures.parameters import draw_estimates
from banditfit.report.findings import summarise_flags
from banditfit.report.methods import _join_equations
from banditfit.report.pages import render_page, render_table_page
from banditfit.report.tables.models import format_subject_scores
from banditfit.report.tables.parameters import format_posteriors, format_subjects

FORMAT_2 = Path(__file__).parent / "data" / "format_2"
NAMES = ["alpha", "beta"]


@pytest.fixture
def subjects():
    return pd.DataFrame(
        {
            "subject": ["a", "b", "c", "d"],
            "alpha": [2.07e-12, 0.31234, 0.52345, 0.73456],
            "beta": [1.2345, 2.3456, 3.4567, 4.5678],
            "trials": 100,
            "flag": ["stuck: alpha", "", "no better than chance", "not converged"],
            "alpha_sd": [np.inf, 0.1, 0.1, 0.1],
            "alpha_low": [0.0, 0.11234, 0.32345, 0.53456],
            "alpha_high": [1.0, 0.51234, 0.72345, 0.93456],
            "beta_low": [0.2345, 1.3456, 2.4567, 3.5678],
            "beta_high": [np.inf, 3.3456, 4.4567, 5.5678],
            "aic": 123.456,
        }
    )


def extract_cells(page):
    return re.findall(r"<td[^>]*>(.*?)</td>", page)


def collect_segments(axes):
    lines = [artist for artist in axes.collections if isinstance(artist, LineCollection)]
    return [segment for collection in lines for segment in collection.get_segments()]


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        (1, ["0.57", "0.05", "[0.48, 0.68]"]),
        (1e-3, ["0.00057", "0.00005", "[0.00048, 0.00068]"]),
        (1e3, ["572", "51", "[477, 679]"]),
    ],
)
def test_precision_follows_the_interval_width(factor, expected):
    posterior = pd.DataFrame([{"mean": 0.57235, "sd": 0.050978, "low": 0.4771, "high": 0.67887}])
    assert format_posteriors(posterior * factor).iloc[0].tolist() == expected


def test_extreme_probabilities_and_bayes_factors_are_inequalities():
    probabilities = map(precision.format_probability, [0, 0.138, 1, np.nan])
    assert list(probabilities) == ["<0.01", "0.14", ">0.99", ""]
    factors = map(precision.format_bayes_factor, [1e-5, 0.3199, 2.546, 347.2, 1000, np.nan])
    assert list(factors) == ["<0.001", "0.32", "2.5", "350", ">1000", ""]
    assert precision.MAX_BAYES_FACTOR == bayes_factors.MAX_BAYES_FACTOR


def test_subject_table_has_one_column_per_parameter(subjects):
    table = format_subjects(subjects, NAMES).replace("\N{NO-BREAK SPACE}", " ", regex=True)
    assert list(table) == ["Subject", "Trials", "Flags", "alpha", "beta"]
    assert table["alpha"][:2].tolist() == ["0.00 [0.00, 1.00]", "0.31 [0.11, 0.51]"]
    assert table["beta"][:2].tolist() == ["1.2 [0.2, ∞]", "2.3 [1.3, 3.3]"]


def test_subject_scores_are_differences_from_each_subjects_best_model():
    scores = pd.DataFrame(
        {
            "model": ["first", "first", "second", "second"],
            "subject": ["z", "a", "z", "a"],
            "trials": [10, 20, 10, 20],
            "cv_log_likelihood": [-5.0, -9.04, -7.5, -8.0],
            "unconverged": [False, False, True, False],
        }
    )
    table = format_subject_scores(scores, ["second", "first"], "cv").fillna("")
    assert list(table) == ["Subject", "Trials", "second", "first", "Not converged"]
    expected = [["z", 10, "-2.5", "0.0", "second"], ["a", 20, "0.0", "-1.0", ""]]
    assert table.to_numpy().tolist() == expected


def test_study_scores_are_rounded_to_their_monte_carlo_error():
    scores = pd.DataFrame({"rmse": [0.123456], "rmse_mcse": [0.00234], "rhat": [1.00412]})
    assert extract_cells(render_table_page("scores", scores)) == ["0.123", "0.002", "1.004"]


def test_page_rounds_numbers_escapes_labels_and_defines_only_its_flags():
    fit = banditfit.load(FORMAT_2)
    markup = "<script>alert(1)</script>"
    fit.subjects = fit.subjects.assign(subject=markup)
    fit.subjects = fit.subjects.rename(columns={"alpha[session=1]": f"alpha[session={markup}]"})
    fit.groups = fit.groups.assign(group=markup)
    page = render_page("fit.html", title=fit.title, results=fit, images={})
    assert "<script>" not in page
    assert "alpha[session=&lt;script&gt;" in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt;" in extract_cells(page)
    assert not re.search(r"\.\d{4}|\de-\d|\binf\b|\bnan\b", " ".join(extract_cells(page)))
    assert "<i>Never switches</i>" in page
    assert "<i>Stuck</i>" not in page


def test_flag_marks_only_the_panel_of_its_parameter(subjects):
    figure = draw_estimates(subjects, NAMES).create_figure()
    alpha_ranks, beta_ranks = (
        {line.get_label(): list(line.get_xdata()) for line in axes.lines} for axes in figure.axes
    )
    assert alpha_ranks["This estimate is flagged"] == [1, 4]
    assert beta_ranks["This estimate is flagged"] == [4]
    assert beta_ranks["The subject's choices are flagged"] == [3]


@pytest.mark.parametrize("upper_limit", [np.inf, 20.0])
def test_extremely_wide_interval_is_drawn_to_the_edge_of_its_panel(subjects, upper_limit):
    subjects.loc[0, "beta_high"] = upper_limit
    (axes,) = draw_estimates(subjects, ["beta"]).create_figure().axes
    tops = {segment[1, 0]: segment[1, 1] for segment in collect_segments(axes)}
    assert tops[1] == axes.get_ylim()[1] < 20
    assert tops[4] == 5.5678


def test_estimates_figure_accepts_a_sample_without_estimates(subjects):
    figure = draw_estimates(subjects.assign(alpha=np.nan, beta=np.nan), NAMES).create_figure()
    assert [len(axes.lines) for axes in figure.axes] == [0, 0]


def test_observations_are_beside_the_intervals_and_misses_are_circled():
    checks = pd.DataFrame({"level": ["after a win", "after a loss"], "missed": [False, True]})
    checks = checks.assign(check="staying", measure="Repeated", group="all", whole=True)
    checks = checks.assign(trial=np.nan, observed=[0.8, 0.7], predicted=[0.8, 0.5])
    checks = checks.assign(low=checks["predicted"] - 0.01, high=checks["predicted"] + 0.01)
    (axes,) = draw_checks_by_group(checks).create_figure().axes
    observations, misses, _ = axes.lines
    interval_positions = [segment[0, 0] for segment in collect_segments(axes)]
    assert (np.subtract(observations.get_xdata(), interval_positions) > 0.1).all()
    assert list(misses.get_ydata()) == [0.7]


def test_flags_are_counted_by_kind():
    flags = pd.Series(["never switches; stuck: alpha", "stuck: alpha, beta", ""])
    expected = "2 of 3 subjects are flagged: 2 stuck (alpha, beta); 1 never switches."
    assert summarise_flags(flags).text == expected
    assert summarise_flags(pd.Series([""])).text == "No subject is flagged."


def test_sentence_among_the_equations_follows_a_full_stop():
    lines = ["P(a) ∝ exp(Q[a])", "Q ← reward", "The rate is alpha."]
    assert _join_equations(lines) == "P(a) ∝ exp(Q[a]); Q ← reward. The rate is alpha"


@pytest.mark.parametrize(
    ("guessing_probability", "expected"), [(0.1, [True, True]), (0.9, [True, False])]
)
def test_guessers_estimates_are_not_flagged_as_unidentified(guessing_probability, expected):
    table = pd.DataFrame({"subject": [1, 1, 2, 2], "choice": [1, 2, 2, 1], "reward": 0})
    fit = banditfit.fit(table, "map", initial_value=0, verbose=False)
    estimates = replace(fit.estimates, guessing_probability=np.array([0, guessing_probability]))
    flags = _describe_flags(fit.estimator, estimates)
    assert ["not identified" in flag for flag in flags] == expected


def test_study_table_accepts_mixed_and_missing_values():
    scores = pd.DataFrame({"value": ["<all>", 1 / 3, None], "count": [1, 2, 34560]})
    expected = ["&lt;all&gt;", "1", "0.3333", "2", "", "34560"]
    assert extract_cells(render_table_page("scores", scores)) == expected
