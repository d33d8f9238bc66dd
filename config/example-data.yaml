# snakemake --cores all datasets --configfile config/example-data.yaml
datasets:
  example:
    file: examples/choices.csv  # or a list of files, or a directory
    models: [delta, delta+perseveration]
    methods: [map, hierarchical]
    recovery: {repeats: 2}
    # Any option of `banditfit fit`, with underscores:
    group: group
    payoffs: resample
