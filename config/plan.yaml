# snakemake --cores all plan --configfile config/plan.yaml
# How many people and trials does it take to find that patients learn more slowly?
plan:
  task: reversal  # or your own table, as in pilot: {file: pilot.csv, payoffs: resample}
  model: delta+fictitious
  effect: {kind: difference, parameter: alpha, size: -0.6}
  subjects: [40, 80, 160]
  trials: [40, 80, 160]
  replicates: 100
