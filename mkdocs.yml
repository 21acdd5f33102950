site_name: briskit
site_description: Classical machine learning behind scikit-learn's API, many times sooner.
site_dir: build/site
strict: true
use_directory_urls: false # so that the pages open from a folder too

nav: # tools/site_hooks.py adds the reference
  - Which method?: index.md
  - Supervised:
      - Linear models: linear.md
      - Gradient methods: gradients.md
      - Nearest neighbours: neighbours.md
      - Naive Bayes: naive-bayes.md
      - Support vector machines: svm.md
      - Decision trees: trees.md
      - Forests and bagging: forests.md
      - Perceptrons: perceptrons.md
  - No labels, or few:
      - Clustering: clustering.md
      - PCA and its relatives: decomposition.md
      - Parts and topics: factorisation.md
      - Semi-supervised: semi-supervised.md
  - Around a model:
      - Preprocessing: preprocessing.md
      - Metrics: metrics.md
      - Search: search.md
      - Plots: plots.md
      - Model files: saving.md
  - Running it:
      - Unchanged scripts: accelerate.md
      - The command: command.md
      - Tables: tables.md
      - Dask: dask.md
  - About:
      - Differences: differences.md
      - Conformance: conformance.md
      - Performance: performance.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: indigo }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo }
extra_css: [site.css]

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: output
          class: output
          format: !!python/name:pymdownx.superfences.fence_code_format
  - toc: { permalink: true, toc_depth: 3 }

hooks: [tools/site_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            extensions: [tools/site_docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
