"""Simulating an effect in a sample's normal scores, and the rank test that detects it."""

import numpy as np
from scipy import stats

from banditfit.data.trials import Floats
from banditfit.study.planning.config import Effect
from banditfit.study.scores import TIE_DECIMALS


def draw_scores_with_effect(
    effect: Effect, parameter_index: int, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return (subjects, sessions, parameters) normal scores, and each subject's predictor.

    `shape` is (subjects, parameters). Groups alternate, so any prefix of the subjects is balanced.
    """
    scores, noise = rng.normal(size=(2, *shape))
    match effect.kind:
        case "difference":
            group = np.resize([-0.5, 0.5], len(scores))
            scores[:, parameter_index] += effect.size * group
            return scores[:, None], group
        case "correlation":
            residual = np.sqrt(1 - effect.size**2) * noise[:, 0]
            return scores[:, None], effect.size * scores[:, parameter_index] + residual
    second_scores = effect.stability * scores + np.sqrt(1 - effect.stability**2) * noise
    sessions = np.stack([scores, second_scores], axis=1)
    sessions[:, :, parameter_index] += effect.size * np.array([-0.5, 0.5])
    return sessions, np.zeros(len(scores))


def is_effect_detected(effect: Effect, values: Floats, predictor: Floats) -> bool:
    """Return whether a two-sided test at 5% of (subjects, sessions) `values` is significant.

    Unless the effect's size is 0, the estimate must also have its sign.
    """
    values = values.round(TIE_DECIMALS)
    if np.ptp(values) == 0:
        return False

    def compute_p_value(alternative: str) -> float:
        first = values[:, 0]
        if effect.kind == "difference":
            groups = first[predictor > 0], first[predictor < 0]
            return stats.mannwhitneyu(*groups, alternative=alternative).pvalue
        if effect.kind == "correlation":
            return stats.spearmanr(predictor, first, alternative=alternative).pvalue
        return stats.wilcoxon(values[:, 1], first, alternative=alternative).pvalue

    if effect.size >= 0 and compute_p_value("greater") < 0.025:
        return True
    return bool(effect.size <= 0 and compute_p_value("less") < 0.025)
