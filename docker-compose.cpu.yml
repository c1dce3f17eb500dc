services:
  keyphrase:
    build:
      args: {RUNTIME: onnxruntime}
    environment:
      KEYPHRASE_DEVICE: cpu
    deploy: !reset null
