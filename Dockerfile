FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/nextpoll UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
# The libraries first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --all-extras --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --all-extras --no-dev --no-editable

FROM python:3.12-slim
RUN useradd --create-home --uid 1000 nextpoll && install -d -o nextpoll /workspace
COPY --from=build /opt/nextpoll /opt/nextpoll
ENV PATH=/opt/nextpoll/bin:$PATH NEXTPOLL_HOME=/workspace NUMBA_CACHE_DIR=/workspace/compiled
USER nextpoll
WORKDIR /home/nextpoll
VOLUME /workspace
ENTRYPOINT ["nextpoll"]
CMD ["--help"]
