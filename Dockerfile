# For CPUs:        docker build -t lowfold .
# For NVIDIA GPUs: docker build -t lowfold:cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/lowfold/bin:$PATH

FROM base AS environment
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
RUN python -m venv /opt/lowfold
COPY constraints.txt ./

# Torch has a layer of its own, so that a change to the source does not fetch it again.
FROM environment AS torch-cpu
RUN pip install --constraint constraints.txt --no-deps \
    --index-url https://download.pytorch.org/whl/cpu torch

# PyPI's torch brings the CUDA libraries, so the host needs only its driver.
FROM environment AS torch-cuda
RUN pip install --constraint constraints.txt torch

FROM torch-${DEVICE} AS build
COPY pyproject.toml README.md ./
COPY lowfold lowfold
COPY app app
COPY workers workers
COPY migrations migrations
RUN pip wheel --no-deps --wheel-dir dist . && pip install --constraint constraints.txt dist/*.whl

FROM base
RUN useradd --uid 10001 --user-group --create-home lowfold \
    && install -d -m 700 -o lowfold -g lowfold /data
COPY --from=build /opt/lowfold /opt/lowfold
USER 10001:10001
WORKDIR /home/lowfold
ENV LOWFOLD_DATA_DIR=/data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["lowfold"]
CMD ["serve", "--host", "0.0.0.0"]
