"""Writing a paper's methods paragraph from a record."""

import re
from collections.abc import Iterable

from banditfit.report.references import find_references
from banditfit.report.wording import (
    describe_formula_omissions,
    describe_term,
    format_count,
    join_with_and,
)
from banditfit.results.records import (
    ComparisonRecord,
    DataRecord,
    FitRecord,
    FittedModelRecord,
    ModelRecord,
    RecoveryRecord,
)

_GIBBS = (
    "a Metropolis-within-Gibbs sampler that updates each subject separately, and interweaves "
    "centred updates of the population with non-centred Hamiltonian ones (Yu & Meng, 2011)"
)
_SAMPLERS = {
    "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014) of NumPyro (Phan et al., 2019) on the "
    "{form} parameterisation",
    "gibbs": _GIBBS,
    "tabulated_gibbs": f"{_GIBBS}. It ran on spline interpolants of the likelihoods, and its draws "
    "were importance-resampled under the exact likelihood",
}
_METHODS = {
    "mle": "maximum likelihood, for each subject alone",
    "map": "the posterior mode, for each subject alone",
    "posterior": "the posterior mean, for each subject alone",
    "hierarchical": "hierarchical Bayesian inference",
}


def _join_sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _append_references(paragraphs: Iterable[str]) -> str:
    text = "\n\n".join(paragraphs)
    return "\n".join([text, "", "References", *find_references(text), ""])


def _describe_sample(record: DataRecord) -> str:
    choices = format_count(record["choices"], "choice")
    return f"the {choices} of {format_count(record['subjects'], 'subject')}"


def _describe_software(record: DataRecord) -> str:
    return f"banditfit {record['software']['packages']['banditfit']}"


def _describe_exclusions(record: DataRecord) -> str:
    if not (exclusions := record["exclusions"]):
        return ""
    if not exclusions["row_count"]:  # whole files may have been skipped without counting their rows
        return f"We kept the rows that met the condition '{exclusions['condition']}'."
    text = (
        f"We excluded {exclusions['row_count']:,} of the {exclusions['total_row_count']:,} rows, "
        f"keeping those that met the condition '{exclusions['condition']}'"
    )
    if subject_ids := exclusions["subject_ids"]:
        return f"{text}; this excluded {format_count(len(subject_ids), 'subject')} entirely."
    return f"{text}."


def _describe_unscored(record: DataRecord) -> str:
    unscored = record["unscored"]
    sentences = []
    if count := unscored["missed_trials"]:
        trials = format_count(count, "missed trial")
        if unscored["are_timeouts_scored"]:
            sentences.append(
                f"The likelihood scored {trials} as no response by the deadline, and the learning "
                "skipped them."
            )
        else:
            sentences.append(f"The likelihood and the learning skipped {trials}.")
    if count := unscored["forced_choices"]:
        choices = format_count(count, "forced choice")
        if time_range := record["options"].get("rt_range"):
            choices = f"{count:,} choices that were forced or outside the time range {time_range}"
        sentences.append(f"Learning included {choices}, which the likelihood did not score.")
    if count := record["choices_without_outcome"]:
        sentences.append(
            f"There was no outcome to learn from after {format_count(count, 'choice')}."
        )
    if count := unscored["subjects_without_choices"]:
        sentences.append(f"We left out {format_count(count, 'subject')} with no scored choice.")
    return _join_sentences(*sentences)


def _describe_data(record: DataRecord) -> str:
    return _join_sentences(_describe_exclusions(record), _describe_unscored(record))


def _join_equations(lines: list[str]) -> str:
    """Join `lines` with semicolons, but start a sentence at one with a capitalised first word."""
    text = ""
    for line in lines:
        if text:
            text += ". " if re.match(r"[A-Z][a-z]+ ", line) else "; "
        text += line.rstrip(".")
    return text


def _describe_equations(model: ModelRecord) -> str:
    source = f", after {model['source']}," if model["source"] else ""
    text = f"The model {model['model']}{source} has the parameters {', '.join(model['parameters'])}"
    equations = _join_equations(model["equations"])
    return f"{text}, and these equations: {equations}." if equations else f"{text}."


def _describe_units(model: ModelRecord) -> str:
    if model["own_units"]:
        return f"Parameters apply to rewards divided by {model['reward_scale']:.4g}."
    if model["reward_scale"] == 1:
        return ""
    return (
        f"Rewards were divided by {model['reward_scale']:.4g}. Priors and bounds apply on that "
        "scale, and estimates are reported in the original units."
    )


def _describe_state(model: ModelRecord) -> str:
    value = model["initial_value"]
    value = value if isinstance(value, str) else f"{value:.4g}"
    initial_value = f"The initial value was {value}, {model['initial_value_reason']}."
    resets = "Learning continued through all of a subject's trials"
    if model["resets"]:
        resets = f"Learning was reset at the start of each {join_with_and(model['resets'])}"
    if model["separate_contexts"]:
        resets += ", and was separate for each context"
    return f"{initial_value} {resets}."


def _describe_individual_priors(model: ModelRecord) -> str:
    parameters = model["parameters"].items()
    if model["method"] == "hierarchical":
        return ""
    if model["method"] == "mle":
        bounds = (f"{name} in [{x['bounds'][0]:g}, {x['bounds'][1]:g}]" for name, x in parameters)
        return f"The bounds were {', '.join(bounds)}."
    priors = ", ".join(f"{name} ~ {parameter['prior']}" for name, parameter in parameters)
    convention = " (gamma by shape and scale)" if "gamma(" in priors else ""
    return f"The priors were {priors}{convention}."


def _describe_population(model: ModelRecord) -> str:
    populations = model["populations"]
    if not populations:
        return ""
    priors = (
        f"for {name}, {population['link']}, μ ~ {population['mu']} and σ ~ {population['sigma']}"
        for name, population in populations.items()
    )
    groups = f" for each group ({', '.join(model['groups'])})" if model["groups"] else ""
    text = (
        "Subjects' parameters were normally distributed on a latent scale, with a mean μ and "
        f"a standard deviation σ{groups}. The links and priors were: {'; '.join(priors)}."
    )
    if model["method"] != "hierarchical":
        return f"Groups and effects were estimated in a separate, hierarchical fit. {text}"
    medians = [name for name, x in populations.items() if x["estimate"] == "median"]
    exception = f" (medians for {join_with_and(medians)})" if medians else ""
    return f"{text} Subjects' estimates are posterior means{exception}."


def _describe_terms(model: ModelRecord) -> str:
    terms = [term for terms in model["terms"].values() for term in terms]
    if not terms:
        return ""
    parameters_by_terms: dict[str, list[str]] = {}
    for name, parameter_terms in model["terms"].items():
        description = join_with_and([describe_term(term) for term in parameter_terms])
        parameters_by_terms.setdefault(description or "no predictor", []).append(name)
    clauses = (
        f"{join_with_and(names)} depended on {x}" for x, names in parameters_by_terms.items()
    )
    sentences = [f"On the latent scale, {'; '.join(clauses)}."]
    if any(term["is_subject_mean"] for term in terms):
        sentences.append(
            "A term mean(x) is each subject's mean of x, and x itself was centred on that mean."
        )
    priors = (
        f"{population['effect']} for {name}"
        for name, population in model["populations"].items()
        if model["terms"][name]
    )
    sentences.append(f"The priors of the standardised effects were {join_with_and(list(priors))}.")
    if any(term["is_within"] for term in terms):
        sentences.append(
            "Each subject had their own within-subject effects, whose standard deviations had the "
            "prior of σ, and whose correlations with each other and with the same parameter's "
            "baseline had an LKJ(2) prior."
        )
    return _join_sentences(*sentences)


def _describe_guessing(model: ModelRecord) -> str:
    if not (guessing := model["guessing"]):
        return "Every subject was taken to follow the model." if model["populations"] else ""
    groups = " in each group" if model["groups"] else ""
    effects = ""
    if terms := [term["name"] for term in guessing["terms"]]:
        effects = (
            f", and depended on {join_with_and(terms)}, with the prior {guessing['effect']} on "
            "each standardised effect"
        )
    return (
        "Each subject either followed the model or guessed. A guesser ignored the outcomes, and "
        "was equally likely to choose uniformly or with fixed probabilities under a flat Dirichlet "
        "prior, which excluded a preference for options that paid more throughout. "
        f"The log odds of guessing had the prior {guessing['mu']}{groups}{effects}. Group "
        "estimates describe the subjects who followed the model. The posterior probability of "
        f"guessing was above 0.5 for {format_count(guessing['subject_count'], 'subject')}."
    )


def _describe_bayes_factors(model: ModelRecord) -> str:
    if len(model["groups"]) < 2 and not any(model["terms"].values()):
        return ""
    return (
        "Bayes factors are Savage-Dickey density ratios on the latent scale, under those priors. "
        "We assessed prior sensitivity by power-scaling each parameter's own priors."
    )


def _describe_model(model: ModelRecord) -> str:
    return _join_sentences(
        _describe_equations(model),
        _describe_units(model),
        _describe_state(model),
        _describe_individual_priors(model),
        _describe_population(model),
        _describe_terms(model),
        _describe_guessing(model),
    )


def _describe_sampler(fit: FittedModelRecord) -> str:
    if not (sampler := fit["sampler"]):
        return "" if fit["converged"] else fit["verdict"]
    algorithm = _SAMPLERS[sampler["kind"]].format(form=sampler["form"])
    return (
        f"We sampled the hierarchical posterior with {algorithm}. There were {sampler['chains']} "
        f"chains of {sampler['draws']:,} draws, after {sampler['warmup']:,} of warm-up. The "
        f"diagnostics (Vehtari et al., 2021) were as follows. {fit['verdict']}"
    )


def _describe_flags(fit: FittedModelRecord) -> str:
    if not fit["flagged_subjects"]:
        return ""
    counts = "; ".join(f"{count} {flag}" for flag, count in fit["flag_counts"].items())
    subjects = format_count(fit["flagged_subjects"], "subject")
    return f"We flagged {subjects} ({counts}), and kept them in the analysis."


def _describe_check_method(fit: FittedModelRecord) -> str:
    citation = "Palminteri, Wyart & Koechlin, 2017"
    return f"We checked the fit against behaviour ({citation}). {fit['checks']}"


def _describe_check_outcome(fit: FittedModelRecord) -> str:
    if not fit["check_count"]:
        return "There were too few choices for any predictive check."
    if not fit["failed_checks"]:
        return "The model passed every predictive check."
    return f"The model failed these predictive checks: {'; '.join(fit['failed_checks'])}."


def write_fit_methods(record: FitRecord) -> str:
    paragraph = _join_sentences(
        f"We fitted {_describe_sample(record)} with {_describe_software(record)}, estimating "
        f"parameters by {_METHODS[record['method']]}.",
        _describe_data(record),
        _describe_model(record),
        describe_formula_omissions(record),
        _describe_sampler(record),
        _describe_bayes_factors(record),
        _describe_flags(record),
        _describe_check_method(record),
        _describe_check_outcome(record),
    )
    return _append_references([paragraph])


def write_comparison_methods(record: ComparisonRecord) -> str:
    fits = record["fits"]
    evidence = (
        "Each model was fitted hierarchically. For each posterior draw of the population, we "
        "integrated each subject's parameters out by importance sampling. From these marginal "
        "likelihoods we estimated the expected log predictive density (elpd) of a left-out "
        "subject by Pareto-smoothed importance sampling (Vehtari et al., 2017). Each subject's "
        "elpd served as their model evidence in random-effects model selection with a uniform "
        "prior on the models' frequencies (Stephan et al., 2009), from which we report "
        "protected exceedance probabilities (Rigoux et al., 2014)."
    )
    overview = _join_sentences(
        f"We compared {len(fits)} models of {_describe_sample(record)} with "
        f"{_describe_software(record)}.",
        _describe_data(record),
        evidence if record["evidence"] else "",
        "AIC and BIC come from each subject's maximised likelihood. Cross-validation held out "
        "whole blocks in four folds, or, for a subject with one block, predicted the second half "
        "an eighth at a time from the trials before; the training trials were fitted by "
        f"{_METHODS[record['method']]}.",
        describe_formula_omissions(record),
        *(text for text in record["failures"] if not any(x["verdict"] in text for x in fits)),
    )
    details = [
        _join_sentences(
            _describe_model(fit),
            _describe_sampler(fit),
            _describe_flags(fit),
            _describe_check_method(fit),
            _describe_check_outcome(fit),
        )
        for fit in fits
    ]
    return _append_references([overview, *details])


def write_recovery_methods(record: RecoveryRecord) -> str:
    truth = "a posterior draw" if record["method"] == "hierarchical" else "their estimates"
    repeats = "once" if record["repeats"] == 1 else f"{record['repeats']} times"
    sentences = [
        f"We tested recovery (Wilson & Collins, 2019) with {_describe_software(record)}. Each "
        f"model was fitted to {_describe_sample(record)} by {_METHODS[record['method']]}.",
        _describe_data(record),
        f"We simulated each subject {repeats} on their own trials, at {truth}, and fitted the "
        "simulations in the same way.",
        record["payoffs"],
    ]
    if any(any(fit["terms"].values()) for fit in record["fits"]):
        sentences.append(
            "We scored each subject's parameters at the average of their conditions, and did not "
            "score the recovery of effects."
        )
    if len(record["fits"]) > 1:
        sentences.append("Every model was fitted to every simulation, and compared by AIC and BIC.")
    overview = _join_sentences(*sentences, describe_formula_omissions(record), *record["failures"])
    return _append_references([overview, *map(_describe_model, record["fits"])])
