# The effect of the estimator on a test of a group difference.


rule compare_groups:
    """Simulate two groups that differ as `scenario` states, and test them by every estimator."""
    input:
        settings=track_settings("compare_groups"),
    output:
        "results/power/batches/{scenario}/{batch_start}.parquet",
    log:
        "logs/power/batches/{scenario}/compare_groups-{batch_start}.log",
    benchmark:
        "logs/benchmarks/power/batches/{scenario}/compare_groups-{batch_start}.tsv"
    wildcard_constraints:
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["power"]["replicates"],
        subjects=config["power"]["subjects"],
        trials=config["power"]["trials"],
        priors=config["priors"],
        bounds=config["bounds"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.power import simulate_group_studies

        Job(input, output, log, threads).run(
            simulate_group_studies, wildcards.scenario, int(wildcards.batch_start), **params
        )


rule power_table:
    """Tabulate each test's power and false-positive rate."""
    input:
        tests=get_cell_files("power", "results/power/batches/{scenario}/{batch_start}.parquet"),
        settings=track_settings("power_table"),
    output:
        "results/power/power.csv",
        add_to_report("results/power/power.html"),
    log:
        "logs/power/power_table.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.tables import tabulate_power

        Job(input, output, log, threads).run(tabulate_power, input.tests)


rule power_power_figure:
    """Plot each test's power and false-positive rate."""
    input:
        table="results/power/power.csv",
        settings=track_settings("power_power_figure"),
    output:
        add_to_report("results/power/power.png"),
        "results/power/power.pdf",
    log:
        "logs/power/power_power_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/power/power.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.table)


rule simulate_careless:
    """Simulate samples with or without careless subjects, and fit both kinds of population."""
    input:
        settings=track_settings("simulate_careless"),
    output:
        "results/power/careless/{case}_{batch_start}.parquet",
    log:
        "logs/power/careless/simulate_careless-{case}_{batch_start}.log",
    benchmark:
        "logs/benchmarks/power/careless/simulate_careless-{case}_{batch_start}.tsv"
    wildcard_constraints:
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["careless"]["replicates"],
        subjects=config["careless"]["subjects"],
        trials=config["careless"]["trials"],
        sampler=config["sampler"],
    run:
        from banditfit.study.estimators.careless import simulate_careless_studies

        Job(input, output, log, threads).run(
            simulate_careless_studies, wildcards.case, int(wildcards.batch_start), **params
        )


rule careless_table:
    """Tabulate each population's power and rate of false effects."""
    input:
        estimates=get_cell_files("power", "results/power/careless/{case}_{batch_start}.parquet"),
        settings=track_settings("careless_table"),
    output:
        "results/power/careless.csv",
        add_to_report("results/power/careless.html"),
    log:
        "logs/power/careless_table.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.careless import tabulate_careless_studies

        Job(input, output, log, threads).run(tabulate_careless_studies, input.estimates)


rule power_summary:
    """Format the tables that the run prints when it ends."""
    input:
        rates_of_significant_tests="results/power/power.csv",
        careless_subjects="results/power/careless.csv",
        settings=track_settings("power_summary"),
    output:
        "results/power/summary.txt",
    log:
        "logs/power/power_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables,
            rates_of_significant_tests=input.rates_of_significant_tests,
            careless_subjects=input.careless_subjects,
        )


rule worst_cases:
    """Rank the estimators by their worst case, which selects the default method and priors."""
    input:
        wrong_prior="results/estimators/wrong_prior.csv",
        power="results/power/power.csv",
        populations="results/estimators/populations.csv",
        settings=track_settings("worst_cases"),
    output:
        "results/power/worst_cases.csv",
        add_to_report("results/power/worst_cases.html"),
    log:
        "logs/power/worst_cases.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.estimators.defaults import tabulate_worst_cases

        Job(input, output, log, threads).run(
            tabulate_worst_cases, input.wrong_prior, input.power, input.populations
        )
