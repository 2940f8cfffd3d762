# Gate a model release on STEVO-Bench. Copy this to .github/workflows/. It expects:
# - the last release's summary.json, committed as baselines/release.json;
# - a secret called GOOGLE_API_KEY;
# - a variable called STEVO_SOURCE, since pytest-stevo is not on the package index. It is a git URL with a
#   commit, as in git+https://HOST/PATH.git@COMMIT, or the path of a copy in this repository, as in ./vendor/stevo.
#
# The votes are bought in batch jobs, which can take hours. Each run of this workflow collects what has ended,
# sends what is needed next and leaves. It exits 10 until the last vote is in. After that a run costs nothing.
name: STEVO-Bench release gate

on:
  schedule:
    - cron: "17 */2 * * *"
  workflow_dispatch:
    inputs:
      retry:
        description: Ask again for the votes that have failed, on a new budget
        type: boolean
        default: false

permissions:
  contents: read

# Two runners at once would each have a copy of the votes, and both would buy the missing ones.
concurrency:
  group: stevo

env:
  OUTPUTS: outputs/candidate
  # In US dollars, for all the runs that one candidate takes.
  BUDGET: "60"

jobs:
  gate:
    # Choose a runner that can see the videos, or add a step that fetches them. They must be the same each time.
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install pytest-stevo
        env:
          STEVO_SOURCE: ${{ vars.STEVO_SOURCE }}
        run: pip install "${STEVO_SOURCE:?Set it to the git URL or the path of pytest-stevo}"

      - name: Restore the tasks, the votes and the jobs
        id: restore
        uses: actions/cache/restore@v4
        with:
          path: |
            benchmark/tasks
            runs
          key: stevo-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: stevo-

      - name: Forget the failures
        if: inputs.retry
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
        run: stevo jobs --retry

      # Any exit code but 0 blocks: 1 failed, 10 pending or incomplete, 11 inconclusive.
      # The scores and the decision appear on the job's summary page.
      - name: Judge and gate
        timeout-minutes: 60
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
        run: |
          pytest --stevo-outputs="$OUTPUTS" --stevo-run-name=candidate \
            --stevo-tier=batch --stevo-wait=0 --stevo-budget="$BUDGET" \
            --stevo-baseline=baselines/release.json --stevo-min=observation_control=0.5 \
            --junitxml=junit.xml -q

      # The store holds the paid votes and the names of the jobs, so it is saved whatever the exit code.
      # A run that never restored it must not save an empty one.
      - name: Save the tasks, the votes and the jobs
        if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@v4
        with:
          path: |
            benchmark/tasks
            runs
          key: stevo-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Write the report
        if: always() && hashFiles('runs/candidate/summary.json') != ''
        run: stevo report runs/candidate --baseline=baselines/release.json --copy-videos

      - name: Publish the results
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: stevo-results
          overwrite: true
          path: |
            runs/candidate
            junit.xml
