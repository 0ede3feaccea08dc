# On a schedule that sets the variable BACKPORT_BOT: prove the most pressing upstream fixes, and open merge requests.
# Upstream's tests run in the first job. So give GITLAB_TOKEN two values, each limited to one environment:
#   backport-prepare: a token with the scopes read_api and read_repository
#   backport-publish: a token with the scopes api and write_repository
.backport:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $BACKPORT_BOT
  resource_group: backport
  inherit:
    default: false
  variables:
    BACKPORT_SOURCE: @SOURCE@
    GIT_DEPTH: "0"
    GIT_STRATEGY: clone
    GIT_SUBMODULE_STRATEGY: normal

backport-prepare:
  extends: .backport
  needs: []
  timeout: 2h
  environment:
    name: backport-prepare
    action: prepare
  script:
    - pip install --quiet uv "$BACKPORT_SOURCE"
    - git config user.name backport
    - git config user.email "backport@noreply.$CI_SERVER_HOST"
    - backport bot --env --prepare backport-prepared.json
  artifacts:
    paths: [backport-prepared.json]
    expire_in: 1 day

backport-publish:
  extends: .backport
  needs: [backport-prepare]
  environment:
    name: backport-publish
    action: prepare
  variables:
    GIT_STRATEGY: none
  script:
    # A clone of its own, since the first job's artifacts could overwrite files in the usual one.
    - cd "$(mktemp -d)"
    - git clone --quiet --recurse-submodules "$CI_REPOSITORY_URL" .
    - git remote set-url origin "$CI_PROJECT_URL.git"
    - pip install --quiet "$BACKPORT_SOURCE"
    - backport bot --publish "$CI_PROJECT_DIR/backport-prepared.json"
