"""The accurate tier: fine-tuned encoders served as ONNX, and classifiers from Hugging Face."""
