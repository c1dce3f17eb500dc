FROM python:3.14.8-slim-bookworm AS source
RUN pip install --no-cache-dir uv==0.14.1
# Use the base image's interpreter, so that uv never downloads another.
ENV UV_PYTHON=/usr/local/bin/python UV_PROJECT_ENVIRONMENT=/opt/keyphrase PATH=/opt/keyphrase/bin:$PATH
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY model model
COPY service service
COPY training training

FROM source AS train
RUN uv sync --locked --no-cache --no-editable --compile-bytecode --extra train
WORKDIR /
USER 65534
# Downloads and caches go to the only writable directory. PyTorch requires a user name.
ENV HOME=/tmp USER=keyphrase
# PyTorch would send some CUDA products to Triton, which needs a C compiler and an executable $HOME.
ENV TORCH_DISABLE_NATIVE_JIT=1
ENTRYPOINT ["keyphrase"]

FROM source AS serve
# The GPU build brings CUDA and cuDNN as wheels. For a CPU image: --build-arg RUNTIME=onnxruntime
ARG RUNTIME=onnxruntime-gpu
# Both ONNX Runtime builds install the same directory, so the GPU image omits the CPU build.
RUN if [ "$RUNTIME" != onnxruntime ]; then set -- --group gpu --no-install-package onnxruntime; fi \
    && uv sync --locked --no-cache --no-editable --compile-bytecode "$@"
WORKDIR /
USER 65534
ENV KEYPHRASE_HOST=0.0.0.0 KEYPHRASE_PORT=8000 HOME=/tmp
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['KEYPHRASE_PORT'])); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
CMD ["keyphrase", "serve"]
