# The programs that also need PyTorch, which takes 2 GB and which CI does without.
name: glassine-programs-torch
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.10.0
  - torchaudio=2.10.0=cpu*
  - pip
  - pip:
      - onnxruntime==1.32.0
      - silero-vad==6.3
      - optimum-onnx==0.1.0
