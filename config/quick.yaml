# Every rule on a small design, to try the workflow out. The tests run this.
arms: [2]
contexts: [1, 2]
trials: [20, 100]
volatility: [0.1]
reward: [noisy, noisefree]
subjects: 8

sampler: {warmup: 200}
wrong_prior: {betas: [0.5, 5], replicates: 2, subjects: 8}
power: {replicates: 2, subjects: 12}
careless: {replicates: 2, subjects: 8, trials: 30}
calibration: {replicates: 4, subjects: 8, trials: 100}
rich_calibration: {cases: [four_parameters, formula, guessing], replicates: 2, subjects: 8}
effects: {replicates: 2, subjects: 8, trials: 30}
confounds: {replicates: 2, subjects: 8, trials: 30}
richer: {models: [delta+two_rates], contexts: [1], trials: [20, 100], reward: [noisy], subjects: 8}
populations: {replicates: 2, subjects: 8}
plan: {subjects: [4, 8], trials: [20, 100], replicates: 4}
tasks: {names: [testbed], lengths: [1], replicates: 2, subjects: 8}
