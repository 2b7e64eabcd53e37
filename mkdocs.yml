site_name: minitorch
site_description: A deep-learning framework that is small enough to read, with PyTorch's API

theme:
  name: material
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
            show_if_no_docstring: false

nav:
  - index.md
  - Guides:
      - tensors.md
      - autograd.md
      - debugging.md
      - models.md
      - optimizers.md
      - data.md
      - metrics.md
      - saving.md
      - training.md
      - weight-averaging.md
      - gpu.md
      - distributed.md
      - pytorch-scripts.md
  - Domains:
      - vision.md
      - text.md
      - graphs.md
      - examples.md
  - Look-up:
      - reference.md
      - differences.md
      - performance.md
      - file-format.md
  - The source:
      - design.md
      - testing.md
