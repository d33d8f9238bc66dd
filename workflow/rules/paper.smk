# Nunes & Rudiuk (2018): simulate each task design, fit it four ways, and regress the error.


rule simulate:
    """Simulate the subjects of one cell of the design.

    Each subject's true parameters are uniform on `true_ranges`. The subject then makes softmax
    choices on a bandit whose reward probabilities drift at the cell's volatility.
    """
    input:
        validate_cell,
        settings=track_settings("simulate"),
    output:
        trials="results/cells/{cell}/trials.parquet",
    log:
        "logs/cells/{cell}/simulate.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        model=config["model"],
        subjects=config["subjects"],
        true_ranges=config["true_ranges"],
        reward_paths=config["reward_paths"],
    run:
        from banditfit.study.simulation import simulate_cell

        Job(input, output, log, threads).run(simulate_cell, wildcards.cell, **params)


rule fit:
    """Fit each subject with two optimisers, under each of two constraints.

    The optimisers are interior point and pattern search. The constraint is either `bounds`, for
    maximum likelihood, or `priors`, for MAP. Start points are uniform on `true_ranges`.
    """
    input:
        trials="results/cells/{cell}/trials.parquet",
        settings=track_settings("fit"),
    output:
        fits="results/cells/{cell}/fits.parquet",
        traces="results/cells/{cell}/traces.parquet",
    log:
        "logs/cells/{cell}/fit.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        model=config["model"],
        true_ranges=config["true_ranges"],
        bounds=config["bounds"],
        priors=config["priors"],
    run:
        from banditfit.study.paper.fitting import fit_cell

        Job(input, output, log, threads).run(fit_cell, input.trials, wildcards.cell, **params)


rule gather_estimates:
    """Concatenate the estimates of all cells."""
    input:
        fits=get_cell_files("paper", "results/cells/{cell}/fits.parquet"),
        settings=track_settings("gather_estimates"),
    output:
        add_to_report("results/paper/estimates.csv"),
    log:
        "logs/paper/gather_estimates.log",
    priority: 1
    localrule: True
    run:
        from banditfit.study.frames import concatenate_tables

        Job(input, output, log, threads).run(concatenate_tables, input.fits)


rule gather_traces:
    """Concatenate the optimisers' traces of all cells."""
    input:
        traces=get_cell_files("paper", "results/cells/{cell}/traces.parquet"),
        settings=track_settings("gather_traces"),
    output:
        "results/paper/traces.parquet",
    log:
        "logs/paper/gather_traces.log",
    localrule: True
    run:
        from banditfit.study.frames import concatenate_tables

        Job(input, output, log, threads).run(concatenate_tables, input.traces)


rule regression:
    """Table 3: regress each fit's log error on the design, the optimiser and the constraint.

    The error is the distance between the z-scored true and estimated parameters. The weights have
    N(0, 1) priors, and `inference` is `meanfield`, as in the paper, or `nuts`.
    """
    input:
        estimates="results/paper/estimates.csv",
        settings=track_settings("regression"),
    output:
        "results/paper/regression/{inference}.parquet",
    log:
        "logs/paper/regression/regression-{inference}.log",
    priority: 1
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        show_published=IS_PAPERS_DESIGN,
    run:
        from banditfit.study.paper.regression import regress_log_error

        Job(input, output, log, threads).run(
            regress_log_error, input.estimates, wildcards.inference, **params
        )


rule regression_table:
    """Concatenate the weights from both kinds of inference."""
    input:
        weights=expand("results/paper/regression/{name}.parquet", name=["meanfield", "nuts"]),
        settings=track_settings("regression_table"),
    output:
        "results/paper/regression.csv",
        add_to_report("results/paper/regression.html"),
    log:
        "logs/paper/regression_table.log",
    priority: 1
    localrule: True
    run:
        from banditfit.study.frames import concatenate_tables

        Job(input, output, log, threads).run(concatenate_tables, input.weights)


rule recovery:
    """Tabulate the error, the rank correlation and the stuck fraction against trials."""
    input:
        estimates="results/paper/estimates.csv",
        settings=track_settings("recovery"),
    output:
        "results/paper/recovery.csv",
        add_to_report("results/paper/recovery.html"),
    log:
        "logs/paper/recovery.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.paper.tables import tabulate_recovery

        Job(input, output, log, threads).run(tabulate_recovery, input.estimates)


rule evaluations:
    """Count objective evaluations, to test whether smooth constraints converge faster."""
    input:
        estimates="results/paper/estimates.csv",
        settings=track_settings("evaluations"),
    output:
        "results/paper/evaluations.csv",
        add_to_report("results/paper/evaluations.html"),
    log:
        "logs/paper/evaluations.log",
    resources:
        **SLURM_RESOURCES,
    params:
        show_published=IS_PAPERS_DESIGN,
    run:
        from banditfit.study.paper.tables import tabulate_evaluations

        Job(input, output, log, threads).run(tabulate_evaluations, input.estimates, **params)


rule paper_qq_figure:
    """Figure 1: quantiles of the true and estimated parameters."""
    input:
        estimates="results/paper/estimates.csv",
        settings=track_settings("paper_qq_figure"),
    output:
        add_to_report("results/paper/qq.png"),
        "results/paper/qq.pdf",
    log:
        "logs/paper/paper_qq_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/paper/qq.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.estimates)


rule paper_convergence_figure:
    """Figure 2: the optimisers' step sizes."""
    input:
        traces="results/paper/traces.parquet",
        settings=track_settings("paper_convergence_figure"),
    output:
        add_to_report("results/paper/convergence.png"),
        "results/paper/convergence.pdf",
    log:
        "logs/paper/paper_convergence_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/paper/convergence.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.traces)


rule paper_coefficients_figure:
    """Plot the weights of Table 3."""
    input:
        regression="results/paper/regression.csv",
        settings=track_settings("paper_coefficients_figure"),
    output:
        add_to_report("results/paper/coefficients.png"),
        "results/paper/coefficients.pdf",
    log:
        "logs/paper/paper_coefficients_figure.log",
    priority: 1
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/paper/coefficients.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.regression)


rule paper_recovery_figure:
    """Plot recovery against trials."""
    input:
        recovery="results/paper/recovery.csv",
        settings=track_settings("paper_recovery_figure"),
    output:
        add_to_report("results/paper/recovery.png"),
        "results/paper/recovery.pdf",
    log:
        "logs/paper/paper_recovery_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/paper/recovery.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.recovery)


rule paper_summary:
    """Format the tables that the run prints when it ends."""
    input:
        regression="results/paper/regression.csv",
        recovery="results/paper/recovery.csv",
        evaluations="results/paper/evaluations.csv",
        settings=track_settings("paper_summary"),
    output:
        "results/paper/summary.txt",
    log:
        "logs/paper/paper_summary.log",
    localrule: True
    params:
        show_published=IS_PAPERS_DESIGN,
    run:
        from banditfit.study.paper.tables import format_summary

        Job(input, output, log, threads).run(
            format_summary, input.regression, input.recovery, input.evaluations, **params
        )


rule paper_provenance:
    """Record the config and the software that produced the cells."""
    input:
        cells=get_cell_files("paper"),
        settings=track_settings("paper_provenance"),
    output:
        add_to_report("results/paper/provenance.json"),
    log:
        "logs/paper/paper_provenance.log",
    localrule: True
    params:
        seed=config["seed"],
        arms=config["arms"],
        contexts=config["contexts"],
        trials=config["trials"],
        volatility=config["volatility"],
        reward=config["reward"],
        subjects=config["subjects"],
        reward_paths=config["reward_paths"],
        model=config["model"],
        true_ranges=config["true_ranges"],
        bounds=config["bounds"],
        priors=config["priors"],
    run:
        from banditfit.study.workflow.provenance import collect_provenance

        Job(input, output, log, threads).run(collect_provenance, input.cells, dict(params))
