# Programs that use ONNX Runtime, as their makers publish them. Glassine is not installed here.
name: glassine-programs
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - onnxruntime==1.32.0
      - magika==1.0.3
      - rapidocr==3.10.0
      - piper-tts==1.8.0
      - kokoro-onnx==0.6.1
      - fastembed==0.10.0
      - onnxruntime-genai==0.18.0
      - sherpa-onnx==2.0.4
      # It is written in Rust, with the `ort` crate.
      - kreuzberg==4.10.4
