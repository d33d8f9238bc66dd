# Simulation-based calibration of the default hierarchical model.


rule calibrate:
    """Draw data sets from the model's prior, fit each, and rank the truth among the draws."""
    input:
        settings=track_settings("calibrate"),
    output:
        "results/calibration/batches/{batch_start}.parquet",
    log:
        "logs/calibration/batches/calibrate-{batch_start}.log",
    benchmark:
        "logs/benchmarks/calibration/batches/calibrate-{batch_start}.tsv"
    wildcard_constraints:
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["calibration"]["replicates"],
        subjects=config["calibration"]["subjects"],
        trials=config["calibration"]["trials"],
    run:
        from banditfit.study.samplers.calibration import compute_ranks

        Job(input, output, log, threads).run(
            compute_ranks, int(wildcards.batch_start), **params
        )


rule uniformity:
    """Test whether the ranks are uniform, as they are under a correct sampler."""
    input:
        ranks=get_cell_files("calibration", "results/calibration/batches/{batch_start}.parquet"),
        settings=track_settings("uniformity"),
    output:
        "results/calibration/uniformity.csv",
        add_to_report("results/calibration/uniformity.html"),
    log:
        "logs/calibration/uniformity.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.samplers.calibration import tabulate_uniformity

        Job(input, output, log, threads).run(tabulate_uniformity, input.ranks)


rule calibrate_rich:
    """Rank the truth for a four-parameter model, or for between- and within-subject terms."""
    input:
        settings=track_settings("calibrate_rich"),
    output:
        "results/calibration/{case}/{batch_start}.rich.parquet",
    log:
        "logs/calibration/{case}/calibrate_rich-{batch_start}.log",
    benchmark:
        "logs/benchmarks/calibration/{case}/calibrate_rich-{batch_start}.tsv"
    wildcard_constraints:
        batch_start=r"\d+",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        replicates=config["rich_calibration"]["replicates"],
        subjects=config["rich_calibration"]["subjects"],
        trials=config["rich_calibration"]["trials"],
    run:
        from banditfit.study.samplers.rich_calibration import compute_rich_ranks

        Job(input, output, log, threads).run(
            compute_rich_ranks, wildcards.case, int(wildcards.batch_start), **params
        )


rule rich_uniformity:
    """Test whether the richer cases' ranks are uniform."""
    input:
        ranks=get_cell_files("calibration", "results/calibration/{case}/{batch_start}.rich.parquet"),
        settings=track_settings("rich_uniformity"),
    output:
        "results/calibration/rich.csv",
        add_to_report("results/calibration/rich.html"),
    log:
        "logs/calibration/rich_uniformity.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.samplers.rich_calibration import tabulate_rich_uniformity

        Job(input, output, log, threads).run(tabulate_rich_uniformity, input.ranks)


rule calibration_ranks_figure:
    """Plot the ranks' ECDF against the uniform CDF."""
    input:
        ranks=get_cell_files("calibration", "results/calibration/batches/{batch_start}.parquet"),
        settings=track_settings("calibration_ranks_figure"),
    output:
        add_to_report("results/calibration/ranks.png"),
        "results/calibration/ranks.pdf",
    log:
        "logs/calibration/calibration_ranks_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/calibration/ranks.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.ranks)


rule calibration_summary:
    """Format the tables that the run prints when it ends."""
    input:
        uniformity_of_ranks="results/calibration/uniformity.csv",
        past_two_parameters="results/calibration/rich.csv",
        settings=track_settings("calibration_summary"),
    output:
        "results/calibration/summary.txt",
    log:
        "logs/calibration/calibration_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables,
            uniformity_of_ranks=input.uniformity_of_ranks,
            past_two_parameters=input.past_two_parameters,
        )
