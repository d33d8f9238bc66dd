# Planning a study: simulate it many times at each length, and test for the effect of interest.

PILOT = STUDY.plan.pilot
PILOT_SETTINGS = {"data": PILOT.data, "options": PILOT.options} if PILOT else None


rule plan_population:
    """Tabulate the quantiles of the population, from the config or from the pilot's fit."""
    input:
        data=get_pilot_files,
        settings=track_settings("plan_population"),
    output:
        "results/plan/population.csv",
    log:
        "logs/plan/plan_population.log",
    threads: PILOT.thread_count if PILOT else 1
    resources:
        **SLURM_RESOURCES,
    params:
        model=config["plan"]["model"],
        population=config["plan"]["population"],
        pilot=PILOT_SETTINGS,
    run:
        from banditfit.study.planning.studies import tabulate_population

        Job(input, output, log, threads).run(tabulate_population, **params)


rule simulate_plan:
    """Simulate studies with the effect, fit their subjects, and test the estimates."""
    input:
        data=get_pilot_files,
        population="results/plan/population.csv",
        settings=track_settings("simulate_plan"),
    output:
        estimates="results/plan/batches/trials{trials}/{batch_start}/estimates.parquet",
        tests="results/plan/batches/trials{trials}/{batch_start}/tests.parquet",
    log:
        "logs/plan/batches/trials{trials}/{batch_start}/simulate_plan.log",
    benchmark:
        "logs/benchmarks/plan/batches/trials{trials}/{batch_start}/simulate_plan.tsv"
    wildcard_constraints:
        trials=r"\d+",
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["plan"]["replicates"],
        subjects=config["plan"]["subjects"],
        task=config["plan"]["task"],
        pilot=PILOT_SETTINGS,
        model=config["plan"]["model"],
        effect=config["plan"]["effect"],
        method=config["plan"]["method"],
        sampler=config["sampler"],
    run:
        from banditfit.study.planning.studies import simulate_planned_studies

        Job(input, output, log, threads).run(
            simulate_planned_studies,
            input.population,
            int(wildcards.trials),
            int(wildcards.batch_start),
            **params,
        )


rule plan_recovery:
    """Score parameter recovery against trials."""
    input:
        estimates=get_cell_files(
            "plan", "results/plan/batches/trials{trials}/{batch_start}/estimates.parquet"
        ),
        settings=track_settings("plan_recovery"),
    output:
        "results/plan/recovery.csv",
        add_to_report("results/plan/recovery.html"),
    log:
        "logs/plan/plan_recovery.log",
    resources:
        **SLURM_RESOURCES,
    params:
        group_by=["trials", "parameter"],
    run:
        from banditfit.study.estimators.tables import tabulate_recovery

        Job(input, output, log, threads).run(tabulate_recovery, input.estimates, **params)


rule plan_power:
    """Tabulate the power against trials and subjects."""
    input:
        tests=get_cell_files(
            "plan", "results/plan/batches/trials{trials}/{batch_start}/tests.parquet"
        ),
        settings=track_settings("plan_power"),
    output:
        "results/plan/power.csv",
        add_to_report("results/plan/power.html"),
    log:
        "logs/plan/plan_power.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.planning.studies import tabulate_plan_power

        Job(input, output, log, threads).run(tabulate_plan_power, input.tests)


rule plan_plan_figure:
    """Plot recovery and power."""
    input:
        recovery="results/plan/recovery.csv",
        power="results/plan/power.csv",
        settings=track_settings("plan_plan_figure"),
    output:
        add_to_report("results/plan/plan.png"),
        "results/plan/plan.pdf",
    log:
        "logs/plan/plan_plan_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/plan/plan.py",
    run:
        Job(input, output, log, threads).run(
            load_script(params.script), input.recovery, input.power
        )


rule plan_summary:
    """Format the tables that the run prints when it ends."""
    input:
        recovery="results/plan/recovery.csv",
        power="results/plan/power.csv",
        settings=track_settings("plan_summary"),
    output:
        "results/plan/summary.txt",
    log:
        "logs/plan/plan_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables, recovery=input.recovery, power=input.power
        )
