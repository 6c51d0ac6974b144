# Built from the top of the repository: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-trixie AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/*
# ssh refuses a user who has no entry in /etc/passwd.
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home mem


FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# The notify extra is always there. "on" adds the semantic extra, for search by meaning.
ARG SEMANTIC=off
COPY requirements.txt requirements-notify.txt requirements-semantic.txt ./
RUN case "$(echo "$SEMANTIC" | tr A-Z a-z)" in \
        on | true | yes | 1) pins=requirements-semantic.txt ;; \
        *) pins=requirements.txt ;; \
    esac \
    && python -m venv /opt/mem \
    && /opt/mem/bin/pip install --no-deps --requirement requirements-notify.txt --requirement "$pins"

FROM build AS package
COPY . .
# For a copy of the source that has no .git. Otherwise git names the commit, which it can do without any objects.
ARG COMMIT=
RUN mkdir -p .git/objects .git/refs; \
    echo "${COMMIT:-$(git --git-dir=.git rev-parse --quiet --verify HEAD)}" > mem_universe/COMMIT
RUN /opt/mem/bin/pip wheel --no-deps --wheel-dir dist .


FROM base
COPY --from=build /opt/mem /opt/mem
COPY --from=package /src/dist /opt/mem/dist
COPY deploy/entrypoint.sh /opt/mem/entrypoint.sh
# A new volume takes its owner from this folder.
RUN /opt/mem/bin/pip install --no-cache-dir --no-deps --no-index /opt/mem/dist/*.whl \
    && chmod a+r /opt/mem/entrypoint.sh \
    && install -d -o mem -g mem -m 700 /data
ENV PATH=/opt/mem/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/data/models \
    MEM_HOME=/data/home \
    MEM_STORE_SSH_KEY=/data/ssh/deploy_key \
    MEM_HOST=0.0.0.0 \
    MEM_PORT=8765
USER mem
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['MEM_PORT']), timeout=5); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["sh", "/opt/mem/entrypoint.sh"]
CMD ["mem", "serve"]
