# Gate a model release on STEVO-Bench. Copy this to .github/workflows/.
# It expects pytest-stevo in requirements.txt, the last release's summary.json committed as
# baselines/release.json, and a secret called GOOGLE_API_KEY.
name: STEVO-Bench release gate

on:
  workflow_dispatch:
    inputs:
      outputs:
        description: The folder that holds the candidate's videos and their map
        default: outputs/candidate
      budget:
        description: The most to spend on judging, in US dollars
        default: "60"

permissions:
  contents: read

jobs:
  gate:
    # Choose a runner that can see the videos, or add a step that fetches or generates them.
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
      - run: pip install -r requirements.txt

      - name: Restore the tasks and the votes
        uses: actions/cache/restore@v4
        with:
          path: |
            benchmark/tasks
            runs/.votes
          key: stevo-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: stevo-

      # Any exit code but 0 blocks: 1 failed, 10 incomplete, 11 inconclusive.
      # The scores and the decision appear on the job's summary page.
      - name: Judge and gate
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
          OUTPUTS: ${{ inputs.outputs }}
          BUDGET: ${{ inputs.budget }}
        run: |
          pytest --stevo-outputs="$OUTPUTS" --stevo-run-name=candidate --stevo-budget="$BUDGET" \
            --stevo-baseline=baselines/release.json --stevo-min=observation_control=0.5 \
            --junitxml=junit.xml -q

      # Votes are paid for, so they are saved even when the gate fails or the budget runs out.
      - name: Save the tasks and the votes
        if: always()
        uses: actions/cache/save@v4
        with:
          path: |
            benchmark/tasks
            runs/.votes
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
