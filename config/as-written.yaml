# The paper as its text describes it, where that differs from the authors' code.
true_ranges:
  alpha: [0.2, 0.8]
reward_paths: shared
