# The BayesCog chapter: Neal's funnel, and a hierarchical learning model, each sampled three ways.


rule sample:
    """Sample one variant of one problem by NUTS."""
    input:
        settings=track_settings("sample"),
    output:
        draws="results/samplers/runs/{problem}-{variant}/draws.parquet",
        diagnostics="results/samplers/runs/{problem}-{variant}/diagnostics.parquet",
    log:
        "logs/samplers/runs/{problem}-{variant}/sample.log",
    benchmark:
        "logs/benchmarks/samplers/runs/{problem}-{variant}/sample.tsv"
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
    run:
        from banditfit.study.samplers.runs import run_sampler

        Job(input, output, log, threads).run(
            run_sampler, wildcards.problem, wildcards.variant, **params
        )


rule sampler_diagnostics:
    """Concatenate the diagnostics of all runs."""
    input:
        runs=[*list_run_files("funnel", "diagnostics"), *list_run_files("learning", "diagnostics")],
        settings=track_settings("sampler_diagnostics"),
    output:
        "results/samplers/diagnostics.csv",
        add_to_report("results/samplers/diagnostics.html"),
    log:
        "logs/samplers/sampler_diagnostics.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.frames import concatenate_tables

        Job(input, output, log, threads).run(concatenate_tables, input.runs)


rule course_truth:
    """Tabulate the true parameters of the learning problem."""
    input:
        settings=track_settings("course_truth"),
    output:
        "results/samplers/truth.csv",
    log:
        "logs/samplers/course_truth.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
    run:
        from banditfit.study.samplers.course import tabulate_true_values

        Job(input, output, log, threads).run(tabulate_true_values, **params)


rule predictive_check:
    """Simulate whole sessions from the non-centred model's posterior."""
    input:
        draws="results/samplers/runs/learning-noncentred/draws.parquet",
        settings=track_settings("predictive_check"),
    output:
        "results/samplers/predictive.csv",
        add_to_report("results/samplers/predictive.html"),
    log:
        "logs/samplers/predictive_check.log",
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
    run:
        from banditfit.study.samplers.course import run_predictive_check

        Job(input, output, log, threads).run(run_predictive_check, input.draws, **params)


rule gradient_costs:
    """Time a baseline likelihood's gradient against ours. The second thread stays idle."""
    input:
        settings=track_settings("gradient_costs"),
    output:
        "results/samplers/gradients.csv",
        add_to_report("results/samplers/gradients.html"),
    log:
        "logs/samplers/gradient_costs.log",
    threads: 2
    resources:
        **SLURM_RESOURCES,
    params:
        seed=config["seed"],
    run:
        from banditfit.study.samplers.gradients import measure_gradient_costs

        Job(input, output, log, threads).run(measure_gradient_costs, **params)


rule samplers_funnel_figure:
    """Plot the draws from Neal's funnel."""
    input:
        draws=list_run_files("funnel"),
        settings=track_settings("samplers_funnel_figure"),
    output:
        add_to_report("results/samplers/funnel.png"),
        "results/samplers/funnel.pdf",
    log:
        "logs/samplers/samplers_funnel_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/samplers/funnel.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.draws)


rule samplers_traces_figure:
    """Plot the traces and divergences of both problems."""
    input:
        funnel=list_run_files("funnel"),
        learning=list_run_files("learning"),
        settings=track_settings("samplers_traces_figure"),
    output:
        add_to_report("results/samplers/traces.png"),
        "results/samplers/traces.pdf",
    log:
        "logs/samplers/samplers_traces_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/samplers/traces.py",
    run:
        Job(input, output, log, threads).run(
            load_script(params.script), input.funnel, input.learning
        )


rule samplers_densities_figure:
    """Plot each subject's posterior density."""
    input:
        draws=list_run_files("learning"),
        settings=track_settings("samplers_densities_figure"),
    output:
        add_to_report("results/samplers/densities.png"),
        "results/samplers/densities.pdf",
    log:
        "logs/samplers/samplers_densities_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/samplers/densities.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.draws)


rule samplers_violins_figure:
    """Plot the posterior means against the true values."""
    input:
        draws=list_run_files("learning"),
        truth="results/samplers/truth.csv",
        settings=track_settings("samplers_violins_figure"),
    output:
        add_to_report("results/samplers/violins.png"),
        "results/samplers/violins.pdf",
    log:
        "logs/samplers/samplers_violins_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/samplers/violins.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.draws, input.truth)


rule samplers_predictive_figure:
    """Plot the posterior predictive check."""
    input:
        check="results/samplers/predictive.csv",
        settings=track_settings("samplers_predictive_figure"),
    output:
        add_to_report("results/samplers/predictive.png"),
        "results/samplers/predictive.pdf",
    log:
        "logs/samplers/samplers_predictive_figure.log",
    resources:
        **SLURM_RESOURCES,
    params:
        script="scripts/samplers/predictive.py",
    run:
        Job(input, output, log, threads).run(load_script(params.script), input.check)


rule samplers_summary:
    """Format the tables that the run prints when it ends."""
    input:
        diagnostics="results/samplers/diagnostics.csv",
        cost_of_a_gradient="results/samplers/gradients.csv",
        settings=track_settings("samplers_summary"),
    output:
        "results/samplers/summary.txt",
    log:
        "logs/samplers/samplers_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.summary import format_tables

        Job(input, output, log, threads).run(
            format_tables,
            diagnostics=input.diagnostics,
            cost_of_a_gradient=input.cost_of_a_gradient,
        )
