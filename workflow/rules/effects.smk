# Effects and retest reliability: one hierarchical model against a second step on estimates.


rule simulate_effects:
    """Simulate studies with two sessions and a covariate, and analyse each both ways."""
    input:
        settings=track_settings("simulate_effects"),
    output:
        "results/effects/batches/{batch_start}.parquet",
    log:
        "logs/effects/batches/simulate_effects-{batch_start}.log",
    benchmark:
        "logs/benchmarks/effects/batches/simulate_effects-{batch_start}.tsv"
    wildcard_constraints:
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["effects"]["replicates"],
        subjects=config["effects"]["subjects"],
        trials=config["effects"]["trials"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.effects import simulate_effect_studies

        Job(input, output, log, threads).run(
            simulate_effect_studies, int(wildcards.batch_start), **params
        )


rule effects_table:
    """Tabulate false positives, power, coverage and bias."""
    input:
        estimates=get_cell_files("effects", "results/effects/batches/{batch_start}.parquet"),
        settings=track_settings("effects_table"),
    output:
        "results/effects/effects.csv",
        add_to_report("results/effects/effects.html"),
    log:
        "logs/effects/effects_table.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.effects import tabulate_effects

        Job(input, output, log, threads).run(tabulate_effects, input.estimates)


rule simulate_confounds:
    """Simulate studies in which a drug, or a change in mood, leaves the learning rate unchanged."""
    input:
        settings=track_settings("simulate_confounds"),
    output:
        "results/effects/confounds/{case}_{batch_start}.parquet",
    log:
        "logs/effects/confounds/simulate_confounds-{case}_{batch_start}.log",
    benchmark:
        "logs/benchmarks/effects/confounds/simulate_confounds-{case}_{batch_start}.tsv"
    wildcard_constraints:
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["confounds"]["replicates"],
        subjects=config["confounds"]["subjects"],
        trials=config["confounds"]["trials"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.confounds import simulate_confounded_studies

        Job(input, output, log, threads).run(
            simulate_confounded_studies, wildcards.case, int(wildcards.batch_start), **params
        )


rule confounds_table:
    """Tabulate false positives and coverage in the confounded studies."""
    input:
        estimates=get_cell_files(
            "effects", "results/effects/confounds/{case}_{batch_start}.parquet"
        ),
        settings=track_settings("confounds_table"),
    output:
        "results/effects/confounds.csv",
        add_to_report("results/effects/confounds.html"),
    log:
        "logs/effects/confounds_table.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.confounds import tabulate_confounds

        Job(input, output, log, threads).run(tabulate_confounds, input.estimates)


rule effects_summary:
    """Format the tables that the run prints when it ends."""
    input:
        effects_and_reliability="results/effects/effects.csv",
        confounded_designs="results/effects/confounds.csv",
        settings=track_settings("effects_summary"),
    output:
        "results/effects/summary.txt",
    log:
        "logs/effects/effects_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables,
            effects_and_reliability=input.effects_and_reliability,
            confounded_designs=input.confounded_designs,
        )
