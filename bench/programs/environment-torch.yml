# The programs that also need PyTorch, which takes 7 GB and which CI does without. conda-forge's
# build of it loads another protobuf, from which only Glassine's wheel is isolated.
name: glassine-programs-torch
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.10.0
      - torchaudio==2.10.0
      - onnxruntime==1.32.0
      - silero-vad==6.3
      - optimum-onnx==0.1.0
