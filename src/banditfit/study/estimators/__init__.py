"""Studies that extend the paper, and compare the estimators that a researcher could use."""
