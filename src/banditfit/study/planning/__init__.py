"""Planning a study: the numbers of subjects and trials that an effect requires."""
