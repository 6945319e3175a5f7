name: Release gates
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: python train.py
      - run: fitproof check --junit build/gates.xml --summary build/summary.md
      - run: pytest tests
      - if: always()
        run: cat build/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gates
          path: |
            fitproof-check.html
            build/gates.xml
