# pip wheel --no-deps PATH_OF_THE_BACKPORT_CHECKOUT
# docker build --build-arg BASE_IMAGE=YOUR_ENGINE_IMAGE --build-arg PACKAGE=vllm .
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ARG PACKAGE=engine
ARG FIXES=/opt/fixes

# The tool gets an environment of its own, so that it changes none of the engine's dependencies.
COPY backport_toolkit-*.whl $FIXES/
RUN python3 -m venv "$FIXES/tool" \
 && "$FIXES/tool/bin/pip" install --quiet --no-cache-dir "$FIXES"/backport_toolkit-*.whl

COPY backport.yaml $FIXES/backport.yaml
COPY patches $FIXES/patches

# The build fails unless every fix of the series is in the package afterwards.
RUN "$FIXES/tool/bin/backport" apply -C "pkg:$PACKAGE" --config "$FIXES/backport.yaml" \
 && "$FIXES/tool/bin/backport" audit -C "pkg:$PACKAGE"
