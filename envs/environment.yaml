# From the checkout's root: conda env create -f envs/environment.yaml
name: banditfit
channels: [conda-forge]
dependencies:
  - python=3.14
  - immutables  # Snakemake needs it, and pip would have to compile it for Python 3.14
  - pip
  - pip:
      - -r requirements.txt
      - -e ..
