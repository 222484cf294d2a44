site_name: genestats
site_description: Fast, checked estimators for statistical genetics and genomics
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
extra_css: [tables.css]
markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            separate_signature: true
            show_source: false
nav:
  - Quickstart: index.md
  - Using it:
      - jobs.md
      - solvers.md
      - own-solver.md
      - files.md
      - findings.md
      - cluster.md
      - limits.md
      - subdomains.md
      - equivalents.md
      - upgrading.md
  - Guides:
      - guides/ambient.md
      - guides/eqtl.md
      - guides/gwas.md
      - guides/mr.md
      - guides/finemap.md
      - guides/qtl.md
      - guides/selection.md
      - guides/hic.md
      - guides/carrier.md
      - guides/admixture.md
      - guides/causal.md
      - guides/survival.md
      - guides/structural.md
      - guides/mixtures.md
      - guides/screens.md
      - guides/ranking.md
      - guides/expression.md
      - guides/acmg.md
      - guides/checks.md
      - guides/stats.md
      - guides/survey.md
  - Evidence:
      - speed.md
      - calibration.md
  - Project:
      - architecture.md
      - development.md
  - API:
      - acmg: api/acmg.md
      - admixture: api/admixture.md
      - ambient: api/ambient.md
      - carrier: api/carrier.md
      - causal: api/causal.md
      - core: api/core.md
      - eqtl: api/eqtl.md
      - expression: api/expression.md
      - finemap: api/finemap.md
      - genetics: api/genetics.md
      - gwas: api/gwas.md
      - hic: api/hic.md
      - io: api/io.md
      - mixtures: api/mixtures.md
      - mr: api/mr.md
      - qtl: api/qtl.md
      - ranking: api/ranking.md
      - report: api/report.md
      - screens: api/screens.md
      - selection: api/selection.md
      - solvers: api/solvers.md
      - stats: api/stats.md
      - structural: api/structural.md
      - survival: api/survival.md
