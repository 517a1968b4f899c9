# Any image with Python 3.11 or later and pip under /usr/local will do.
ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS dependencies
RUN python -m pip install --no-cache-dir uv==0.13.15 hatchling==1.33.0
# Bytecode that does not depend on file times, which a copy between stages may round.
ENV UV_COMPILE_BYTECODE=1 PYC_INVALIDATION_MODE=UNCHECKED_HASH
ENV UV_NO_CACHE=1 UV_PYTHON=/usr/local/bin/python
WORKDIR /source
COPY pyproject.toml uv.lock ./
# msk adds AWS's signer, for AWS_MSK_IAM.
ARG EXTRA=""
RUN uv export --quiet --frozen --no-dev --no-emit-project ${EXTRA:+--extra $EXTRA} --output-file requirements.txt \
 && uv pip install --require-hashes --prefix /dependencies --requirements requirements.txt

FROM dependencies AS project
COPY LICENSE README.md ./
COPY operator operator
RUN uv pip install --no-deps --no-build-isolation --prefix /project .

# Two layers, so that a change to our code leaves the large one as it is.
FROM ${BASE}
COPY --from=dependencies /dependencies /usr/local
COPY --from=project /project /usr/local
# A number, since runAsNonRoot cannot check a name.
USER 65532:65532
ENTRYPOINT ["brokerconfig"]
