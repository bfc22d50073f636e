# Copy this to .github/workflows/. It expects your judge's results in results/, the lineage in
# models.yaml, and a repository variable VOIRDIRE_SOURCE that pip can install: a wheel or a git URL.
name: Audit the judge

on:
  pull_request:
    paths: ["results/**", "models.yaml"]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install voirdire
        env:
          SOURCE: ${{ vars.VOIRDIRE_SOURCE }}
        run: pip install "$SOURCE"
      - name: Audit
        run: >-
          voirdire analyze results --models models.yaml --out report
          --fail-on tilt,bound=0.05,coverage
      - name: Keep the report, whether or not a gate tripped
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: judge-audit
          path: report/report.*
