# From the top of the checkout: docker build -f docker/Dockerfile -t weir .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
# The compilers have a layer of their own, which outlasts changes to the sources.
COPY run ./
RUN ./run prepare
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache ./run build weir weir-examples
WORKDIR /src/build/bin
# The programs name the libraries that they load, and dpkg knows which packages hold those.
RUN strip weir* \
 && objdump -p weir* | awk '$1 == "NEEDED" { print "*/" $2 }' | sort -u >/sonames \
 && xargs dpkg --search </sonames >/owners \
 && cut -d: -f1 /owners | sort -u >/packages

FROM ${BASE} AS runtime
COPY --from=build /packages /usr/local/share/weir/packages
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive xargs apt-get install -y -qq --no-install-recommends tzdata \
      </usr/local/share/weir/packages \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 7400 weir \
 && useradd --uid 7400 --gid weir --home-dir /var/lib/weir --shell /usr/sbin/nologin weir \
 && install -d -o weir -g weir /var/lib/weir
COPY --from=build /src/build/bin/weir /usr/local/bin/
# By number, so that Kubernetes can tell that it is not root.
USER 7400:7400
WORKDIR /var/lib/weir

FROM runtime AS examples
COPY --from=build /src/build/bin/weir-order-* /usr/local/bin/

FROM runtime AS broker
VOLUME /var/lib/weir
EXPOSE 7400
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["weir", "health"]
ENTRYPOINT ["weir"]
# Nothing outside a container reaches its loopback, and any other address needs --insecure. Whoever
# reaches the port can read and delete messages, so publish it as 127.0.0.1:7400:7400.
CMD ["serve", "--data", "/var/lib/weir/data", "--listen", "0.0.0.0:7400", "--insecure"]
