# From the repository's root: docker build -f deploy/Dockerfile -t evalmon:0.1.0 .

FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv --without-pip /opt/evalmon \
    && python -m pip --python /opt/evalmon/bin/python install --no-cache-dir "/src[kafka]"

FROM python:3.11-slim
# The font is for Chinese, Japanese and Korean names in figures.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home evalmon \
    && install --directory --owner evalmon --group evalmon /data
COPY --from=build /opt/evalmon /opt/evalmon
COPY deploy/keep-running /usr/local/bin/

# The state is in a folder below the volume's root, so that evalmon owns it and can close it to
# others. With HOME in /tmp, the rest of the file system can be read-only.
ENV PATH=/opt/evalmon/bin:$PATH \
    HOME=/tmp \
    EVALMON_DATA_DIR=/data/evalmon \
    EVALMON_METRICS_LISTEN=:9099
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 9099
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9099); c.request('GET', '/-/ready'); assert c.getresponse().status == 200"]
ENTRYPOINT ["evalmon"]
CMD ["serve"]
