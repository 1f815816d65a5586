# The full image has a compiler, for dependencies without a wheel on this platform.
FROM python:3.11 AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE NOTICE ./
COPY schemas schemas
COPY models models
COPY streams streams
COPY stimmung stimmung
RUN python -m venv /opt/stimmung \
    && /opt/stimmung/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
RUN useradd --create-home stimmung
COPY --from=build /opt/stimmung /opt/stimmung
ENV PATH=/opt/stimmung/bin:$PATH
USER stimmung
ENTRYPOINT ["stimmung"]
CMD ["worker"]
