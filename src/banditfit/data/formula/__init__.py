"""From a formula such as `alpha ~ age + drug; beta ~ drug` to the columns of a design matrix."""
