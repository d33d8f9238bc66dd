# A lab's own data. Each fit and each further analysis is a separate job.
# `update` keeps the previous results of a job until the new ones are complete.


rule fit_dataset:
    """Fit one model by one method, with its predictive checks and its report."""
    input:
        data=get_dataset_files,
        settings=track_settings("fit_dataset"),
    output:
        update("results/datasets/{dataset}/{model}/{method}/subjects.csv"),
        update("results/datasets/{dataset}/{model}/{method}/trial_values.csv"),
        update("results/datasets/{dataset}/{model}/{method}/fit.json"),
        page=add_page_to_report(
            "results/datasets/{dataset}/{model}/{method}/report.html",
            result="{model}",
            kind="{method}",
        ),
    log:
        "logs/datasets/{dataset}/{model}/{method}/fit_dataset.log",
    benchmark:
        "logs/benchmarks/datasets/{dataset}/{model}/{method}/fit_dataset.tsv"
    threads: lambda wildcards: get_dataset(wildcards).thread_count
    resources:
        **SLURM_RESOURCES,
    params:
        data=lambda wildcards: get_dataset(wildcards).data,
        model=lambda wildcards: get_dataset(wildcards).models_by_label[wildcards.model],
        options=lambda wildcards: get_dataset(wildcards).options,
    run:
        from banditfit.study.workflow.datasets import save_fit

        Job(input, output, log, threads).run(save_fit, output.page, wildcards.method, **params)


rule compare_models:
    """Compare the models by their evidence and their predictions."""
    input:
        data=get_dataset_files,
        settings=track_settings("compare_models"),
    output:
        update("results/datasets/{dataset}/comparison.csv"),
        update("results/datasets/{dataset}/comparison.json"),
        page=add_page_to_report(
            "results/datasets/{dataset}/comparison.html", result="comparison", kind="report"
        ),
    log:
        "logs/datasets/{dataset}/compare_models.log",
    benchmark:
        "logs/benchmarks/datasets/{dataset}/compare_models.tsv"
    threads: lambda wildcards: get_dataset(wildcards).thread_count
    resources:
        **SLURM_RESOURCES,
    params:
        data=lambda wildcards: get_dataset(wildcards).data,
        models=lambda wildcards: get_dataset(wildcards).models,
        options=lambda wildcards: get_dataset(wildcards).get_analysis_options("comparison"),
    run:
        from banditfit.study.workflow.datasets import save_comparison

        Job(input, output, log, threads).run(save_comparison, output.page, **params)


rule recover_models:
    """Test whether the design can recover the parameters and identify the models."""
    input:
        data=get_dataset_files,
        settings=track_settings("recover_models"),
    output:
        update("results/datasets/{dataset}/parameter_recovery.csv"),
        update("results/datasets/{dataset}/recovery.json"),
        page=add_page_to_report(
            "results/datasets/{dataset}/recovery.html", result="recovery", kind="report"
        ),
    log:
        "logs/datasets/{dataset}/recover_models.log",
    benchmark:
        "logs/benchmarks/datasets/{dataset}/recover_models.tsv"
    threads: lambda wildcards: get_dataset(wildcards).thread_count
    resources:
        **SLURM_RESOURCES,
    params:
        data=lambda wildcards: get_dataset(wildcards).data,
        models=lambda wildcards: get_dataset(wildcards).models,
        options=lambda wildcards: get_dataset(wildcards).get_analysis_options("recovery"),
    run:
        from banditfit.study.workflow.datasets import save_recovery

        Job(input, output, log, threads).run(save_recovery, output.page, **params)


rule retest:
    """Correlate the subjects' estimates between sessions."""
    input:
        data=get_dataset_files,
        settings=track_settings("retest"),
    output:
        "results/datasets/{dataset}/{model}/{method}/retest.parquet",
    log:
        "logs/datasets/{dataset}/{model}/{method}/retest.log",
    benchmark:
        "logs/benchmarks/datasets/{dataset}/{model}/{method}/retest.tsv"
    threads: lambda wildcards: get_dataset(wildcards).thread_count
    resources:
        **SLURM_RESOURCES,
    params:
        data=lambda wildcards: get_dataset(wildcards).data,
        model=lambda wildcards: get_dataset(wildcards).models_by_label[wildcards.model],
        options=lambda wildcards: get_dataset(wildcards).options,
    run:
        from banditfit.study.estimators.retest import estimate_retest_reliability

        Job(input, output, log, threads).run(
            estimate_retest_reliability, wildcards.method, **params
        )


rule retest_table:
    """Concatenate the retest correlations of a data set's models and methods."""
    input:
        correlations=lambda wildcards: list_fit_files("retest.parquet", [wildcards.dataset]),
        settings=track_settings("retest_table"),
    output:
        "results/datasets/{dataset}/retest.csv",
        add_to_report("results/datasets/{dataset}/retest.html"),
    log:
        "logs/datasets/{dataset}/retest_table.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.frames import concatenate_tables

        Job(input, output, log, threads).run(concatenate_tables, input.correlations)


rule datasets_summary:
    """List each analysis's warnings and verdict. Fail, naming them, if any did not converge."""
    input:
        records=list_fit_files("fit.json") + list_analysis_files("json", "comparison", "recovery"),
        retests=list_analysis_files("csv", "retest"),
        settings=track_settings("datasets_summary"),
    output:
        "results/datasets/summary.txt",
    log:
        "logs/datasets/datasets_summary.log",
    resources:
        **SLURM_RESOURCES,
    run:
        from banditfit.study.workflow.datasets import format_dataset_summary

        Job(input, output, log, threads).run(
            format_dataset_summary, input.records, input.retests
        )
