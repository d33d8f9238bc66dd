# snakemake --profile profiles/slurm --config 'slurm={account: NAME, partition: NAME}'
executor: slurm
jobs: 100
max-jobs-per-timespan: 10/1s
# With sacct, the executor reads "CANCELLED by 0" as a running job, and never stops waiting.
slurm-status-command: squeue
latency-wait: 60
keep-going: true
# For the jobs that run once; a shard's request follows its cells. With --retries, each attempt
# doubles both.
default-resources:
  runtime: 120 * 2 ** (attempt - 1)
  mem_mb: max(4000, 20 * input.size_mb) * 2 ** (attempt - 1)
