# Gate a model release on STEVO-Bench. Copy this into .gitlab-ci.yml. It expects:
# - the last release's summary.json, committed as baselines/release.json;
# - a masked variable called GOOGLE_API_KEY;
# - a variable called STEVO_SOURCE, since pytest-stevo is not on the package index. It is a git URL with a
#   commit, as in git+https://HOST/PATH.git@COMMIT, or the path of a copy in this repository, as in ./vendor/stevo;
# - a cache that all of its runners share, and a pipeline schedule such as every two hours.
#
# Start it by hand once, with FIRST set to true. The votes are bought in batch jobs, which can take hours. Each
# pipeline collects what has ended, sends what is needed next and leaves. It exits 10 until the last vote is in.
# After that a pipeline costs nothing.
variables:
  # Choose runners that can see the videos, or add a job that fetches them. They must be the same each time.
  OUTPUTS: outputs/candidate
  # In US dollars, for all the pipelines that one candidate takes.
  BUDGET: "60"
  FIRST:
    value: "false"
    description: Set it to true for the first run, to start from an empty vote store and buy every vote.
  RETRY:
    value: "false"
    description: Set it to true to ask again for the votes that have failed, on a new budget.

stevo:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_PIPELINE_SOURCE == "web"
  # Two runners at once would each have a copy of the votes, and both would buy the missing ones.
  resource_group: stevo
  cache:
    - key: stevo-dataset
      paths: [benchmark/tasks]
      when: always
    # The store holds the paid votes and the names of the jobs, so it is saved whatever the exit code.
    - key: stevo-votes
      paths: [runs]
      when: always
  before_script:
    # GitLab promises no cache. Without it, the run would buy everything again on a fresh budget.
    - |
      if [ "$FIRST" != true ] && [ ! -d runs/.votes/v1/votes ] && [ ! -d runs/.votes/v1/jobs ]; then
        echo "The vote store is empty, so nothing is bought. Restore runs/.votes from the last job's artifacts,"
        echo "or for the first run set FIRST to true."
        exit 4
      fi
    - pip install "${STEVO_SOURCE:?Set it to the git URL or the path of pytest-stevo}"
    - if [ "$RETRY" = true ]; then stevo jobs --retry; fi
  script:
    # Any exit code but 0 blocks: 1 failed, 10 pending or incomplete, 11 inconclusive.
    # Every model fails some items. With --stevo-allow-failures, only the test case `gate` can fail.
    - |
      pytest --stevo-outputs="$OUTPUTS" --stevo-run-name=candidate \
        --stevo-tier=batch --stevo-wait=0 --stevo-budget="$BUDGET" \
        --stevo-baseline=baselines/release.json --stevo-allow-failures \
        --junitxml=junit.xml -q
  artifacts:
    when: always
    expose_as: STEVO-Bench results
    paths: [runs/candidate/, runs/.votes/]
    exclude: ["runs/.votes/v1/last_frames/**/*"]
    reports:
      junit: junit.xml
