usage:
  mandatory-flags:
    desc: >-
      Snakemake must run on Python 3.14 or later. config/README.md describes the config, and
      docs/how-to/workflow.md the targets.
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
