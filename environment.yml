name: lyatoolkit
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - anywidget>=0.9
  - astropy>=7
  - bokeh>=3.7
  - dust_extinction>=1.3
  - filelock>=3.12
  - holoviews>=1.20
  - ipywidgets>=8.1
  - jupyter_bokeh>=4.0.5
  - jupyterlab>=4.3
  - keras>=3.8
  - linetools>=0.3.2
  - numba>=0.61
  - numpy>=2
  - pandas>=2
  - scikit-learn>=1.5
  - scipy>=1.14
  - setuptools<81
  - speclite>=0.20
  - tensorflow-cpu>=2.18
  - tqdm>=4.66
  - pip
  - pip:
      - --editable .
