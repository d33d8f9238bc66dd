# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# The study of Nunes & Rudiuk (2018), with the settings of the authors' code.
# Override any key with --configfile or --config; config/README.md describes them all.
seed: 1

# Every combination of these levels is a cell.
arms: [2, 4, 10]
contexts: [1, 2, 5, 10]
trials: [20, 100, 200]
volatility: [0.01, 0.1, 0.5, 1]
reward: [noisy, noisefree]
subjects: 30
reward_paths: per_subject

model: delta

# The next three keys are independent. Entries for parameters that the model lacks are unused.
# The ranges of beta and kappa are the 1st and 99th percentiles of their priors.
true_ranges:
  alpha: [0.1, 0.9]
  beta: [1.2791060800936032, 11.604625579477178]
  alpha_pos: [0.1, 0.9]
  alpha_neg: [0.1, 0.9]
  kappa: [-1.163, 1.163]
  phi: [0.1, 0.9]
  xi: [0, 0.2]
bounds:
  alpha: [0, 1]
  beta: [1.2791060800936032, 11.604625579477178]
  kappa: [-1.163, 1.163]
priors:
  alpha: beta(1.1, 1.1)
  beta: gamma(5, 1)
  kappa: normal(0, 0.5)

slurm:
  shards: 16
  threads: 1
  account: null
  partition: null

# Your own data, for `snakemake datasets`: see example-data.yaml.
datasets: {}

# Any keys for your own rules. They are not validated.
custom: {}

# The studies that extend the paper: `estimators`, `power` and `calibration`.
sampler: {chains: 2, warmup: 150, draws: 750}
wrong_prior: {betas: [0.3, 0.6, 1.2, 2.5, 5, 10, 20], replicates: 8, subjects: 30, trials: 100}
power: {replicates: 200, subjects: 20, trials: 80}
careless: {replicates: 200, subjects: 100, trials: 100}
calibration: {replicates: 1000, subjects: 10, trials: 50}
rich_calibration:
  cases: [four_parameters, formula, guessing, ddm, race]
  replicates: 200
  subjects: 12
  trials: 60
effects: {replicates: 200, subjects: 32, trials: 100}
confounds: {replicates: 100, subjects: 40, trials: 100}
richer:
  models: [delta+perseveration, delta+two_rates, delta+two_rates+perseveration]
  arms: [2]
  contexts: [1, 2, 5]
  trials: [20, 100, 200]
  volatility: [0.1]
  reward: [noisy, noisefree]
  subjects: 30
populations: {replicates: 8, subjects: 30, trials: 100}

# `snakemake plan`: see plan.yaml.
plan:
  task: testbed
  pilot: null
  model: null
  population: {}
  effect: {kind: difference, parameter: alpha, size: 0.5, stability: 0.7}
  method: map
  subjects: [40, 80, 160]
  trials: [50, 100, 200]
  replicates: 100

# `snakemake tasks`: each task is played at these multiples of its usual length.
tasks:
  names: [reversal, volatile, pairs, timed_pairs, iowa, gonogo, two_step, rlwm]
  lengths: [0.5, 1, 2]
  replicates: 3
  subjects: 20
  # Each distribution has about the quartiles of the estimates in its source, for rewards of size 1
  # (in the Iowa task, 100). Estimates spread more than true values, which flatters a task a little.
  standard:
    testbed:
      model: delta
      source: The true values of Nunes & Rudiuk (2018), with beta from their prior
      population:
        alpha: uniform(0.1, 0.9)
        beta: gamma(5, 1)
    reversal:
      model: delta+fictitious
      source: Our MAP fits of the 20 subjects in hBayesDM's example data for this task
      population:
        alpha: beta(6.5, 13)
        beta: gamma(9.9, 0.14)
    volatile:
      model: hgf+volatility
      source: The population of our hierarchical fit of the 44 people of Piray et al. (2019)
      population:
        omega2: normal(-1.3, 1.1)
        omega3: normal(-3, 3.9)
        beta: lognormal(-0.45, 0.77)
    pairs:
      model: delta+two_rates
      source: Our MAP fits of the 169 people of Vrizzi et al. (2025), first session, gains
      population:
        alpha_pos: beta(0.77, 0.56)
        alpha_neg: beta(0.55, 1)
        beta: gamma(1.8, 2.1)
    timed_pairs:
      model: delta+ddm
      choice_model: delta
      source: Our hierarchical fit of the 28 people in HDDM's example data for this task
      population:
        alpha: beta(2.1, 9.6)
        beta: gamma(3.2, 0.66)
        threshold: gamma(17, 0.108)
        ndt: gamma(10, 0.041)
        outlier_rate: beta(20, 1400)
    iowa:
      model: igt_orl
      source: Our MAP fits of the 48 controls of Ahn et al. (2014)
      population:
        Arew: beta(0.84, 4.2)
        Apun: beta(1.5, 22)
        K: gamma(1.2, 0.38)
        betaF: normal(2.2, 1.6)
        betaP: normal(-1.8, 3.1)
    gonogo:
      model: gonogo
      source: Gershman's fits (sjgershm/GoNoGo-neural) of the 30 people of Guitart-Masip et al. (2012)
      population:
        alpha: beta(0.84, 2.7)
        rho: gamma(0.87, 35)
        bias: normal(0.9, 0.77)
        pavlovian: normal(0.23, 0.36)
        xi: beta(0.47, 6.8)
    two_step:
      model: two_step
      source: The authors' MAP fits of the 151 people of Nussenbaum et al. (2020)
      population:
        alpha: beta(1.1, 1)
        alpha2: beta(1.1, 1)
        beta: gamma(6.8, 0.68)
        beta2: gamma(3.9, 0.77)
        w: beta(5.6, 5)
        trace: beta(1.2, 0.83)
        kappa: normal(0.88, 0.83)
    rlwm:
      model: rlwm
      source: Collins's fits of 79 people (AnneCollins/WMH); rho has their mean and sd
      population:
        alpha: beta(5.1, 100)
        rho: beta(7.9, 0.33)
        capacity: gamma(19, 0.18)
        phi: beta(3.7, 18)
        error_weight: beta(2, 3.7)
        kappa: normal(0.0044, 0.017)
        xi: beta(0.72, 29)
