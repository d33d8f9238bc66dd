# Parameter recovery on the field's tasks, and the effect of bounds on each.


rule fit_task:
    """Simulate subjects from a real study's population, and fit them by all four methods."""
    input:
        settings=track_settings("fit_task"),
    output:
        "results/tasks/cells/{task}/trials{trials}/{replicate}.parquet",
    log:
        "logs/tasks/cells/{task}/trials{trials}/fit_task-{replicate}.log",
    benchmark:
        "logs/benchmarks/tasks/cells/{task}/trials{trials}/fit_task-{replicate}.tsv"
    wildcard_constraints:
        trials=r"\d+",
        replicate=r"\d+",
    priority: lambda wildcards: int(wildcards.trials)  # the longest jobs start first
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
        model=lambda wildcards: STUDY.tasks.get_standard(wildcards.task).model,
        population=lambda wildcards: STUDY.tasks.get_standard(wildcards.task).population,
        choice_model=lambda wildcards: STUDY.tasks.get_standard(wildcards.task).choice_model,
        subjects=config["tasks"]["subjects"],
        sampler=config["sampler"],
    run:
        from banditfit.study.tasks.cells import fit_task_sample

        Job(input, output, log, threads).run(
            fit_task_sample,
            wildcards.task,
            int(wildcards.trials),
            int(wildcards.replicate),
            **params,
        )


rule tasks_recovery:
    """Score the stuck fraction, error, rank correlation and coverage of every parameter."""
    input:
        estimates=get_cell_files(
            "tasks", "results/tasks/cells/{task}/trials{trials}/{replicate}.parquet"
        ),
        settings=track_settings("tasks_recovery"),
    output:
        "results/tasks/recovery.csv",
        add_to_report("results/tasks/recovery.html"),
    log:
        "logs/tasks/tasks_recovery.log",
    resources:
        **SLURM_RESOURCES,
    params:
        group_by=["task", "model", "trials", "method", "parameter"],
    run:
        from banditfit.study.estimators.tables import tabulate_recovery

        Job(input, output, log, threads).run(tabulate_recovery, input.estimates, **params)


rule tasks_bounds:
    """Compare the error under bounds with the error under priors."""
    input:
        estimates=get_cell_files(
            "tasks", "results/tasks/cells/{task}/trials{trials}/{replicate}.parquet"
        ),
        settings=track_settings("tasks_bounds"),
    output:
        "results/tasks/bounds.csv",
        add_to_report("results/tasks/bounds.html"),
    log:
        "logs/tasks/tasks_bounds.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.tasks.tables import tabulate_bound_effects

        Job(input, output, log, threads).run(tabulate_bound_effects, input.estimates)


rule tasks_measurable:
    """Grade how well each task ranks subjects on each parameter."""
    input:
        recovery="results/tasks/recovery.csv",
        settings=track_settings("tasks_measurable"),
    output:
        "results/tasks/measurable.csv",
        add_to_report("results/tasks/measurable.html"),
    log:
        "logs/tasks/tasks_measurable.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.tasks.tables import grade_parameters

        Job(input, output, log, threads).run(grade_parameters, input.recovery)


rule tasks_recovery_figure:
    """Plot each method's rank correlation by task and parameter."""
    input:
        table="results/tasks/recovery.csv",
        settings=track_settings("tasks_recovery_figure"),
    output:
        add_to_report("results/tasks/recovery.png"),
        "results/tasks/recovery.pdf",
    log:
        "logs/tasks/tasks_recovery_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/tasks/recovery.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.table)


rule tasks_summary:
    """Format the tables that the run prints when it ends."""
    input:
        bounds_against_priors="results/tasks/bounds.csv",
        what_each_task_measures="results/tasks/measurable.csv",
        settings=track_settings("tasks_summary"),
    output:
        "results/tasks/summary.txt",
    log:
        "logs/tasks/tasks_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables,
            bounds_against_priors=input.bounds_against_priors,
            what_each_task_measures=input.what_each_task_measures,
        )
