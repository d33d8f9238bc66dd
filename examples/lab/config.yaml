# Any key of banditfit's config, such as `seed: 2`. Your own keys go under `custom`.
custom:
  max_beta: 15
