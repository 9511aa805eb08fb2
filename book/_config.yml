# Build with `jupyter-book build book`. The link to this file at the top of the checkout is only a signpost.
title: The Hubble constant from cosmic chronometers
author: The h0-chronometers contributors
copyright: ""
only_build_toc_files: true

execute:
  execute_notebooks: cache
  raise_on_error: true
  show_tb: true
  stderr_output: warn

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

bibtex_bibfiles: [references.bib]

repository:
  url: ""

latex:
  use_jupyterbook_latex: false
  latex_documents:
    targetname: h0-chronometers.tex

sphinx:
  extra_extensions:
    - sphinx.ext.mathjax
    - sphinx-mathjax-offline
  local_extensions:
    bookkeeping: _ext
  recursive_update: true
  config:
    language: en
    smartquotes_action: qe  # leaves the two hyphens of an option alone
    numfig: false  # _ext/bookkeeping/numbering.py has two series
    longest_chapters:
      - beyond/every-subset
      - paper/redshift
      - paper/mrsa
      - beyond/today
      - beyond/model-or-method
      - paper/maf
      - manual/run
      - beyond/scale
    myst_heading_anchors: 3
    bibtex_reference_style: author_year
    bibtex_default_style: et-al
    html_show_copyright: false
    nb_merge_streams: true
    latex_show_urls: "no"
    latex_domain_indices: false
    latex_table_style: [booktabs]
    latex_elements:
      papersize: a4paper
      pxunit: 0.5bp  # figures then have labels as large as the text
      figure_align: H
      fncychap: ""  # it would set the command h0 in capitals, and spell out TWENTYONE
      fvset: \fvset{fontsize=\scriptsize}
      extraclassoptions: oneside,openany
      maketitle: \date{}\sphinxmaketitle
      # Sphinx would head the contents with the first part's caption.
      tableofcontents: \renewcommand{\contentsname}{Contents}\sphinxtableofcontents
      printindex: ""
      preamble: |
        \usepackage{etoolbox}
        \usepackage[labelformat=empty]{caption}
        \AtBeginDocument{\renewcommand{\thetable}{}\renewcommand{\bibname}{References}}
        \renewcommand{\arraystretch}{1.15}
        \AtBeginEnvironment{tabulary}{\footnotesize}
        \AtBeginEnvironment{tabular}{\footnotesize}
        \AtBeginEnvironment{longtable}{\footnotesize}
