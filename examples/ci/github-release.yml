# Gate a model release on STEVO-Bench. Copy this to .github/workflows/. It expects:
# - the last release's summary.json, committed as baselines/release.json;
# - a secret called GOOGLE_API_KEY;
# - a variable called STEVO_SOURCE, since pytest-stevo is not on the package index. It is a git URL with a
#   commit, as in git+https://HOST/PATH.git@COMMIT, or the path of a copy in this repository, as in ./vendor/stevo.
#
# Start it by hand once, with `first` ticked. The votes are bought in batch jobs, which can take hours. Each run
# collects what has ended, sends what is needed next and leaves. It exits 10 until the last vote is in. After
# that a run costs nothing. The decision goes in a comment on the open pull request that is labelled `release`.
name: STEVO-Bench release gate

# Not on pull_request: what such a run caches is hidden from the scheduled ones, which would buy it again.
on:
  schedule:
    - cron: "17 */2 * * *"
  workflow_dispatch:
    inputs:
      first:
        description: This is the first run, so start from an empty vote store and buy every vote
        type: boolean
        default: false
      retry:
        description: Ask again for the votes that have failed, on a new budget
        type: boolean
        default: false

permissions:
  contents: read
  pull-requests: write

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

      # The dataset is saved once. Saved with each run's votes, it would fill the cache's 10 GB in days.
      - name: Restore the dataset
        id: dataset
        uses: actions/cache/restore@v5
        with:
          path: benchmark/tasks
          key: stevo-dataset-1
      - name: Fetch the dataset
        if: steps.dataset.outputs.cache-hit != 'true'
        run: stevo fetch
      - name: Save the dataset
        if: steps.dataset.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: benchmark/tasks
          key: stevo-dataset-1

      - name: Restore the votes and the jobs
        uses: actions/cache/restore@v5
        with:
          path: runs
          key: stevo-votes-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: stevo-votes-

      # A restore that fails only warns, and the run would buy everything again on a fresh budget.
      - name: Require the vote store
        id: store
        env:
          FIRST: ${{ inputs.first }}
        run: |
          if [ "$FIRST" != true ] && [ ! -d runs/.votes/v1/votes ] && [ ! -d runs/.votes/v1/jobs ]; then
            echo "The vote store is empty, so nothing is bought. If this is the first run, start it with 'first' ticked."
            exit 4
          fi

      - name: Forget the failures
        if: inputs.retry
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
        run: stevo jobs --retry

      # Any exit code but 0 blocks: 1 failed, 10 pending or incomplete, 11 inconclusive.
      # Every model fails some items. With --stevo-allow-failures, only the test case `gate` can fail.
      - name: Judge and gate
        timeout-minutes: 60
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
        run: |
          GITHUB_STEP_SUMMARY=decision.md \
          pytest --stevo-outputs="$OUTPUTS" --stevo-run-name=candidate \
            --stevo-tier=batch --stevo-wait=0 --stevo-budget="$BUDGET" \
            --stevo-baseline=baselines/release.json --stevo-allow-failures \
            --junitxml=junit.xml -q

      # The store holds the paid votes and the names of the jobs, so it is saved whatever the exit code.
      # A run that never restored it must not save an empty one.
      - name: Save the votes and the jobs
        if: always() && steps.store.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: runs
          key: stevo-votes-${{ github.run_id }}-${{ github.run_attempt }}

      # A save that fails only warns, too.
      - name: Check that they were saved
        id: saved
        if: always() && steps.store.outcome == 'success'
        uses: actions/cache/restore@v5
        with:
          path: runs
          key: stevo-votes-${{ github.run_id }}-${{ github.run_attempt }}
          lookup-only: true
          fail-on-cache-miss: true
      - name: Keep the votes that the cache did not take
        if: always() && steps.saved.outcome == 'failure'
        uses: actions/upload-artifact@v6
        with:
          name: stevo-votes
          overwrite: true
          include-hidden-files: true
          path: runs/.votes

      # The decision quotes task ids and judges' errors, so it travels as a file and no shell reads it.
      - name: Put the decision on the summary page and the pull request
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          [ -s decision.md ] || echo "**STEVO-Bench reached no decision.** See the log." > decision.md
          cat decision.md >> "$GITHUB_STEP_SUMMARY"
          number=$(gh pr list --label release --json number --jq '.[0].number // empty')
          [ -n "$number" ] || exit 0
          {
            echo '<!-- stevo -->'
            cat decision.md
            printf '\n[The run](%s)\n' "$GITHUB_SERVER_URL/$GH_REPO/actions/runs/$GITHUB_RUN_ID"
          } > comment.md
          ours='.[] | select(.user.type == "Bot" and (.body | startswith("<!-- stevo -->"))) | .id'
          earlier=$(gh api --paginate "repos/$GH_REPO/issues/$number/comments" --jq "$ours" | tail -n 1)
          if [ -n "$earlier" ]; then
            gh api --silent --method PATCH "repos/$GH_REPO/issues/comments/$earlier" --field body=@comment.md
          else
            gh pr comment "$number" --body-file comment.md
          fi

      - name: Write the report
        if: always() && hashFiles('runs/candidate/summary.json') != ''
        run: stevo report runs/candidate --baseline=baselines/release.json --copy-videos

      - name: Publish the results
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: stevo-results
          overwrite: true
          path: |
            runs/candidate
            junit.xml
