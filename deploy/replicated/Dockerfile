# PostgreSQL with Patroni, and the etcd that Patroni keeps its leader's lease in.
FROM postgres:17.11-trixie
COPY patroni.txt /opt/patroni/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends etcd-server python3-venv \
    && rm -r /var/lib/apt/lists/* \
    && python3 -m venv /opt/patroni \
    && /opt/patroni/bin/pip install --no-cache-dir --requirement /opt/patroni/patroni.txt
COPY patroni.yml /etc/patroni.yml
ENV PATH=/opt/patroni/bin:$PATH PATRONICTL_CONFIG_FILE=/etc/patroni.yml
USER postgres
ENTRYPOINT []
STOPSIGNAL SIGTERM
CMD ["patroni", "/etc/patroni.yml"]
