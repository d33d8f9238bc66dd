# On a cluster, a stage's per-cell jobs run inside a few shard jobs. A local run uses none of this.


rule plan_shard:
    """Pass the command line's config and forced rules on to a shard.

    A stage waits for every file that its jobs read, so that no file has two concurrent producers.
    """
    input:
        settings=track_settings("plan_shard"),
        stages=lambda wildcards: expand(
            "results/cells/.shards/{stage}/all", stage=STAGES[wildcards.stage].prerequisites
        ),
        files=lambda wildcards: list(STAGES[wildcards.stage].input_files),
    output:
        config="results/cells/.shards/{stage}/{shard}.json",
        forced_rules="results/cells/.shards/{stage}/{shard}.forced",
    log:
        "logs/shards/{stage}/{shard}.plan.log",
    localrule: True
    params:
        digest=compute_shard_digest,
    run:
        Job(input, output, log, threads).run(
            build_shard_plan,
            workflow.config_settings.overwrite_config,
            list_forced_rules(wildcards.stage),
        )


rule shard:
    """Run the per-cell rules for one part of a stage. A retry doubles the time and the memory."""
    input:
        config="results/cells/.shards/{stage}/{shard}.json",
        forced_rules="results/cells/.shards/{stage}/{shard}.forced",
    output:
        touch("results/cells/.shards/{stage}/{shard}.done"),
    log:
        "logs/shards/{stage}/{shard}.log",
    benchmark:
        "logs/benchmarks/shards/{stage}/{shard}.tsv"
    threads: STUDY.slurm.threads
    resources:
        **SLURM_RESOURCES,
        runtime=lambda wildcards, threads, attempt: get_shard(wildcards).estimate_minutes(
            threads, attempt
        ),
        mem_mb=lambda wildcards, threads, attempt: get_shard(wildcards).estimate_megabytes(
            threads, attempt
        ),
    params:
        digest=compute_shard_digest,
    run:
        run_shard(workflow.main_snakefile, *input, threads, *log)


rule shard_cells:
    """The target of the nested Snakemake in a shard."""
    input:
        lambda wildcards: get_shard(wildcards).targets,
    output:
        touch("results/cells/.shards/{stage}/{shard}.cells"),


checkpoint shards_done:
    """Delay Snakemake's check of a stage's per-cell files until its shards have finished."""
    input:
        lambda wildcards: expand(
            "results/cells/.shards/{stage}/{shard}.done",
            stage=wildcards.stage,
            shard=range(len(list_shards(wildcards.stage))),
        ),
    output:
        touch("results/cells/.shards/{stage}/all"),
    localrule: True
