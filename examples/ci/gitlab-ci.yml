# Gate a model release on STEVO-Bench, judged on four machines. Copy this into .gitlab-ci.yml.
# It expects pytest-stevo in requirements.txt, the last release's summary.json committed as
# baselines/release.json, and a masked variable called GOOGLE_API_KEY.
stages: [judge, gate]

variables:
  # Choose runners that can see the videos, or add a job that fetches or generates them.
  OUTPUTS: outputs/candidate
  # In US dollars, for each shard.
  BUDGET: "15"

.stevo:
  image: python:3.13
  rules:
    - if: $CI_COMMIT_TAG
    - if: $CI_PIPELINE_SOURCE == "web"
  before_script:
    - pip install -r requirements.txt

judge:
  extends: .stevo
  stage: judge
  parallel: 4
  # Votes are paid for, so they are saved even when the job fails or the budget runs out.
  cache:
    key: stevo-$CI_NODE_INDEX-of-$CI_NODE_TOTAL
    paths: [benchmark/tasks, runs/.votes]
    when: always
  script:
    # Exit 1 only says that some video failed a criterion, and 10 that some item has no verdict.
    # The gate weighs both.
    - |
      status=0
      pytest --stevo-outputs="$OUTPUTS" --stevo-run-name="shard-$CI_NODE_INDEX" \
        --stevo-shard="$CI_NODE_INDEX/$CI_NODE_TOTAL" --stevo-budget="$BUDGET" \
        --junitxml="junit-$CI_NODE_INDEX.xml" -q || status=$?
      case "$status" in 0 | 1 | 10) ;; *) exit "$status" ;; esac
  artifacts:
    when: always
    paths: [runs/shard-*]
    reports:
      junit: junit-*.xml

gate:
  extends: .stevo
  stage: gate
  script:
    - stevo merge runs/shard-* --out runs/candidate
    # Any exit code but 0 blocks: 1 failed, 10 incomplete, 11 inconclusive.
    - |
      status=0
      stevo summarize runs/candidate --baseline=baselines/release.json --min=observation_control=0.5 \
        --format=markdown > runs/candidate/summary.md || status=$?
      cat runs/candidate/summary.md
      exit "$status"
  artifacts:
    when: always
    expose_as: STEVO-Bench results
    paths: [runs/candidate/]
