"""Times text generation beside onnxruntime-genai and llama.cpp, on 4-bit models."""
