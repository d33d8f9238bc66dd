# Recovery against trials, on a testbed of your own design. Read it off results/paper/recovery.png.
arms: [3]
contexts: [1]
trials: [40, 80, 160, 320]
volatility: [0.5]
reward: [noisy]
subjects: 200
true_ranges: {alpha: [0.1, 0.6], beta: [2, 8]}
bounds: {beta: [0, 30]}
priors: {beta: "gamma(1.2, 5)"}
