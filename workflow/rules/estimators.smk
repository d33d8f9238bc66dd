# Extensions of the paper: the choice of estimator, the cause of truncation, and robustness.

ESTIMATOR_TABLES = ["recovery", "truncation", "wrong_prior", "populations", "robustness", "richer"]


rule estimate:
    """Fit a cell by all four methods, with the paper's settings and with our defaults."""
    input:
        trials="results/cells/{cell}/trials.parquet",
        settings=track_settings("estimate"),
    output:
        "results/cells/{cell}/estimators.parquet",
    log:
        "logs/cells/{cell}/estimate.log",
    benchmark:
        "logs/benchmarks/cells/{cell}/estimate.tsv"
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        model=config["model"],
        priors=config["priors"],
        bounds=config["bounds"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.cells import estimate_cell

        Job(input, output, log, threads).run(
            estimate_cell, input.trials, wildcards.cell, **params
        )


rule estimators_recovery:
    """Score each estimator's error, rank correlation and coverage against trials."""
    input:
        estimates=get_cell_files("estimators", "results/cells/{cell}/estimators.parquet"),
        settings=track_settings("estimators_recovery"),
    output:
        "results/estimators/recovery.csv",
        add_to_report("results/estimators/recovery.html"),
    log:
        "logs/estimators/estimators_recovery.log",
    resources:
        **SLURM_RESOURCES,
    params:
        group_by=["method", "trials", "parameter"],
    run:
        from banditfit.study.estimators.tables import tabulate_recovery

        Job(input, output, log, threads).run(tabulate_recovery, input.estimates, **params)


rule explain_truncation:
    """Find each subject's global optima, and refit with the bounds as a logistic transform."""
    input:
        trials="results/cells/{cell}/trials.parquet",
        fits="results/cells/{cell}/fits.parquet",
        settings=track_settings("explain_truncation"),
    output:
        "results/cells/{cell}/truncation.parquet",
    log:
        "logs/cells/{cell}/explain_truncation.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        model=config["model"],
        true_ranges=config["true_ranges"],
        priors=config["priors"],
        bounds=config["bounds"],
    run:
        from banditfit.study.estimators.cells import compare_with_global_optima

        Job(input, output, log, threads).run(
            compare_with_global_optima, input.trials, input.fits, wildcards.cell, **params
        )


rule truncation:
    """Count the fits at a bound, and those that miss the global optimum."""
    input:
        fits=get_cell_files("estimators", "results/cells/{cell}/truncation.parquet"),
        settings=track_settings("truncation"),
    output:
        "results/estimators/truncation.csv",
        add_to_report("results/estimators/truncation.html"),
    log:
        "logs/estimators/truncation.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.tables import tabulate_truncation

        Job(input, output, log, threads).run(tabulate_truncation, input.fits)


rule fit_population:
    """Fit a sample whose median beta may be far from the prior's."""
    input:
        settings=track_settings("fit_population"),
    output:
        "results/estimators/populations/beta{beta}/{replicate}.population.parquet",
    log:
        "logs/estimators/populations/beta{beta}/fit_population-{replicate}.log",
    benchmark:
        "logs/benchmarks/estimators/populations/beta{beta}/fit_population-{replicate}.tsv"
    wildcard_constraints:
        replicate=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        subjects=config["wrong_prior"]["subjects"],
        trials=config["wrong_prior"]["trials"],
        priors=config["priors"],
        bounds=config["bounds"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.wrong_prior import fit_shifted_sample

        Job(input, output, log, threads).run(
            fit_shifted_sample, float(wildcards.beta), int(wildcards.replicate), **params
        )


rule wrong_prior:
    """Score each estimator against the population's median beta."""
    input:
        estimates=get_cell_files(
            "estimators",
            "results/estimators/populations/beta{beta}/{replicate}.population.parquet",
        ),
        settings=track_settings("wrong_prior"),
    output:
        "results/estimators/wrong_prior.csv",
        add_to_report("results/estimators/wrong_prior.html"),
    log:
        "logs/estimators/wrong_prior.log",
    resources:
        **SLURM_RESOURCES,
    params:
        group_by=["method", "median_beta", "parameter"],
    run:
        from banditfit.study.estimators.tables import tabulate_recovery

        Job(input, output, log, threads).run(tabulate_recovery, input.estimates, **params)


rule fit_unsuited:
    """Fit a sample that violates the assumptions of pooling, or of the model."""
    input:
        settings=track_settings("fit_unsuited"),
    output:
        "results/estimators/unsuited/{population}/{replicate}.unsuited.parquet",
    log:
        "logs/estimators/unsuited/{population}/fit_unsuited-{replicate}.log",
    benchmark:
        "logs/benchmarks/estimators/unsuited/{population}/fit_unsuited-{replicate}.tsv"
    wildcard_constraints:
        replicate=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        subjects=config["populations"]["subjects"],
        trials=config["populations"]["trials"],
        priors=config["priors"],
        bounds=config["bounds"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.populations import fit_nonnormal_sample

        Job(input, output, log, threads).run(
            fit_nonnormal_sample, wildcards.population, int(wildcards.replicate), **params
        )


rule populations:
    """Score each estimator in each of those populations."""
    input:
        estimates=get_cell_files(
            "estimators", "results/estimators/unsuited/{population}/{replicate}.unsuited.parquet"
        ),
        settings=track_settings("populations"),
    output:
        "results/estimators/populations.csv",
        add_to_report("results/estimators/populations.html"),
    log:
        "logs/estimators/populations.log",
    resources:
        **SLURM_RESOURCES,
    params:
        group_by=["method", "population", "parameter"],
    run:
        from banditfit.study.estimators.tables import tabulate_recovery

        Job(input, output, log, threads).run(tabulate_recovery, input.estimates, **params)


rule fit_as_written:
    """Simulate and fit a cell with the settings of the paper's text, not of its code."""
    input:
        validate_cell,
        settings=track_settings("fit_as_written"),
    output:
        "results/cells/{cell}/as_written.parquet",
    log:
        "logs/cells/{cell}/fit_as_written.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        model=config["model"],
        subjects=config["subjects"],
        true_ranges=config["true_ranges"] | {"alpha": [0.2, 0.8]},
        reward_paths="shared",
        priors=config["priors"],
        bounds=config["bounds"],
    run:
        from banditfit.study.paper.fitting import simulate_and_fit

        Job(input, output, log, threads).run(simulate_and_fit, wildcards.cell, **params)


rule robustness:
    """Estimate the effect of bounds under alternatives to the analysis of Table 3."""
    input:
        estimates="results/paper/estimates.csv",
        as_written=get_cell_files("estimators", "results/cells/{cell}/as_written.parquet"),
        settings=track_settings("robustness"),
    output:
        "results/estimators/robustness.csv",
        add_to_report("results/estimators/robustness.html"),
    log:
        "logs/estimators/robustness.log",
    resources:
        **SLURM_RESOURCES,
    params:
        model=config["model"],
        bounds=config["bounds"],
    run:
        from banditfit.study.estimators.robustness import tabulate_robustness

        Job(input, output, log, threads).run(
            tabulate_robustness, input.estimates, input.as_written, **params
        )


rule fit_richer:
    """Simulate and fit a cell under a model with more parameters."""
    input:
        validate_cell,
        settings=track_settings("fit_richer"),
    output:
        "results/estimators/richer/{model}/{cell}.richer.parquet",
    log:
        "logs/estimators/richer/{model}/fit_richer-{cell}.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        subjects=config["richer"]["subjects"],
        true_ranges=config["true_ranges"],
        reward_paths=config["reward_paths"],
        priors=config["priors"],
        bounds=config["bounds"],
    run:
        from banditfit.study.paper.fitting import simulate_and_fit

        Job(input, output, log, threads).run(
            simulate_and_fit, wildcards.cell, wildcards.model, **params
        )


rule richer:
    """Estimate the effect of bounds for each of those models."""
    input:
        fits=get_cell_files("estimators", "results/estimators/richer/{model}/{cell}.richer.parquet"),
        settings=track_settings("richer"),
    output:
        "results/estimators/richer.csv",
        add_to_report("results/estimators/richer.html"),
    log:
        "logs/estimators/richer.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.robustness import tabulate_richer_models

        Job(input, output, log, threads).run(tabulate_richer_models, input.fits)


for table_name in ESTIMATOR_TABLES:

    rule:
        name:
            f"estimators_{table_name}_figure"
        input:
            table=f"results/estimators/{table_name}.csv",
            settings=track_settings(f"estimators_{table_name}_figure"),
        output:
            add_to_report(f"results/estimators/{table_name}.png"),
            f"results/estimators/{table_name}.pdf",
        log:
            f"logs/estimators/estimators_{table_name}_figure.log",
        resources:
            **SLURM_RESOURCES,
        params:
            script=f"scripts/estimators/{table_name}.py",
        run:
            Job(input, output, log, threads).run(load_script(params.script), input.table)


rule estimators_summary:
    """Format the tables that the run prints when it ends."""
    input:
        recovery="results/estimators/recovery.csv",
        effect_of_bounds="results/estimators/robustness.csv",
        settings=track_settings("estimators_summary"),
    output:
        "results/estimators/summary.txt",
    log:
        "logs/estimators/estimators_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables, recovery=input.recovery, effect_of_bounds=input.effect_of_bounds
        )
