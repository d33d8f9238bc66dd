# These also apply to cluster runs, and override profiles/slurm. So no limit on the job rate
# belongs here: it would replace the cluster's submission throttle.
force-use-threads: true  # a process for each job would cost far more than the job
scheduler: greedy  # the default solves an integer program for each batch of jobs
scheduler-subsample: 32  # weighing every waiting job each time would cost seconds
rerun-incomplete: true
show-failed-logs: true
