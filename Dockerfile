FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/mcc-monitor \
    && /opt/mcc-monitor/bin/pip install --no-cache-dir '/source[apprise,avro,postgres,protobuf]'

FROM python:3.11-slim
COPY --from=build /opt/mcc-monitor /opt/mcc-monitor
ENV PATH=/opt/mcc-monitor/bin:$PATH MCC_MONITOR_CACHE_DIR=/var/lib/mcc-monitor/cache
RUN useradd --uid 10001 --create-home --home-dir /var/lib/mcc-monitor monitor
USER 10001
WORKDIR /var/lib/mcc-monitor
VOLUME /var/lib/mcc-monitor
EXPOSE 8080
# /healthz stays well through an outage of Kafka or the database, which a restart would not mend.
ENV HEALTH_URL=http://127.0.0.1:8080/healthz
HEALTHCHECK --interval=15s --start-period=30s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(os.environ['HEALTH_URL'], timeout=5)"]
ENTRYPOINT ["mcc-monitor"]
CMD ["run"]
